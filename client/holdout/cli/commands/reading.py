"""Sets, specs and scores. None of it spends a look."""

from collections.abc import Iterator
from typing import Annotated

import typer

from holdout._client.replies import Json
from holdout._client.sets import TestSet
from holdout._views import boards, results, sets
from holdout.cli import views
from holdout.cli.connection import connect, open_set
from holdout.cli.files import spec_named, writable
from holdout.cli.options import (
    SPEC_HELP,
    Entrant,
    Order,
    SetName,
    argument,
    option,
    switch,
    word,
)
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.wording import counted


def list_sets(
    search: Annotated[str | None, option("--search", "WORDS", "In its name or its tags.")] = None,
    tags: Annotated[list[str] | None, option("--tag", "TAG,...", "It has all of them.")] = None,
    state: Annotated[
        str | None,
        option("--state", "STATE", "upcoming, open, closed, retired, erased, archived or all."),
    ] = None,
    mine: Annotated[bool, switch("--mine", "You are a custodian of it.")] = False,
    sort: Order = None,
) -> Reply:
    """List the test sets on which you have a role, but for the archived.

    holdout list --search churn --sort newest
    holdout list --mine --state open --tag retail
    """
    pages = connect()._set_pages(search, tags or (), word(state), mine, sort)
    found, archived = [info for page in pages for info in page["items"]], pages[0]["archived"]
    is_narrowed = search or tags or state or mine or archived
    view: list[Block] = [*views.set_list(found)] if found or not is_narrowed else ["None matches."]
    if archived:
        hidden = f"{counted(archived, 'archived set')} not shown"
        view += next_step(hidden, command("list", "--state", "archived"))
    return list_reply(found, view)


def show(
    name: SetName,
    spec: Annotated[str | None, argument("[SPEC]", SPEC_HELP)] = None,
    entrant: Entrant = None,
) -> Reply:
    """Show a test set with its specs, or one spec with its result.

    holdout show churn
    holdout show churn deep
    """
    test_set = open_set(name)
    info = test_set.info
    if spec is None:
        return Reply(info, _set_with_specs(test_set, info, entrant))
    found = test_set.spec(spec_named(spec), entrant=entrant).raw
    return Reply(found, views.spec_details(found, info))


def list_specs(name: SetName, entrant: Entrant = None) -> Reply:
    """List a test set's specs, scored or not.

    holdout specs churn
    """
    test_set = open_set(name)
    found = [spec.raw for spec in test_set.specs(entrant=entrant)]
    return list_reply(found, [views.spec_list(found, test_set.info, entrant)])


def leaderboard(
    name: SetName,
    out: Annotated[str | None, option("--out", "FILE", "Save it as .csv or .json.")] = None,
) -> Reply:
    """Rank the released scores.

    holdout leaderboard churn
    holdout leaderboard cup --out board.csv
    """
    path, test_set = out and writable(out, ".csv", ".json"), open_set(name)
    board = test_set.leaderboard()
    if path:
        board.save(path)
        return Reply(board.raw, [f"Wrote {counted(len(board), 'line')} to {path}."])
    return Reply(board.raw, boards.leaderboard(board.raw))


def compare(
    name: SetName,
    a: Annotated[str, argument("A", SPEC_HELP)],
    b: Annotated[str, argument("B", "Another one.")],
    entrants: Annotated[
        list[str] | None, option("--entrant", "WHO", "Whose specs they are: once, or for each.")
    ] = None,
) -> Reply:
    """Tell whether one spec beats another, paired on the same rows.

    It spends no look. Until the set is closed, you can compare as many pairs as there are looks.

    holdout compare churn deep shallow
    """
    test_set, first, second = open_set(name), spec_named(a), spec_named(b)
    if entrants and len(entrants) > 2:
        raise typer.BadParameter("give it once, or once for each spec.", param_hint="--entrant")
    if entrants:
        pair = test_set.compare(
            test_set.spec(first, entrant=entrants[0]), test_set.spec(second, entrant=entrants[-1])
        )
    else:
        pair = test_set.compare(first, second)
    return Reply(pair.raw, results.comparison(pair.raw))


def _set_with_specs(test_set: TestSet, info: Json, entrant: str | None) -> Iterator[Block]:
    yield from sets.set_details(info)
    if info["description"]:
        yield from ("", info["description"].strip())
    yield ""
    found = [spec.raw for spec in test_set.specs(entrant=entrant)]
    yield views.spec_list(found, info, entrant)
