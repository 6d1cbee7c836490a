"""What a custodian does."""

import warnings
from typing import Annotated

from holdout._client.replies import Json
from holdout._views import erasure, sets
from holdout._views.blocks import Facts, Notes
from holdout._views.words import format_time, listed
from holdout.cli import views
from holdout.cli.connection import connect, open_set
from holdout.cli.files import text_file
from holdout.cli.options import (
    Entrant,
    Reason,
    SetName,
    Yes,
    account_list,
    argument,
    option,
    switch,
)
from holdout.cli.questions import confirm, typed_name
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import View, command, next_step
from holdout.protocol.wording import counted


def grant(
    name: SetName,
    who: Annotated[list[str], argument("WHO...", "Users or teams.")],
    role: Annotated[str, argument("ROLE", "custodian, submitter, reviewer or runner.")],
) -> Reply:
    """Give users or teams a role on a test set.

    A submitter freezes and submits. A reviewer reads all but labels and withheld scores. A
    custodian also grants, closes and retires. A runner only runs jobs.

    holdout grant churn ada,grace submitter
    """
    given = open_set(name).grant(account_list(who), role.strip().lower().removesuffix("s"))
    return list_reply(given, [f"Granted on {name}:", views.grant_table(given)])


def revoke(name: SetName, who: Annotated[str, argument("WHO", "A user or a team.")]) -> Reply:
    """Take away a user's or a team's own roles on a test set, and on its other versions.

    holdout revoke churn ada
    """
    with warnings.catch_warnings(action="ignore"):  # the view shows them
        taken = open_set(name).revoke(who)
    roles = listed(grant["role"] for grant in taken)
    who = taken[0]["who"]
    done = (
        f"{who} no longer has a role of their own on {name}."
        if taken.notes
        else f"{who} is no longer {roles} on {name}."
    )
    return Reply(taken.raw, [done, Notes(taken.raw["notes"])])


def grants(name: SetName) -> Reply:
    """List who holds which role on a test set.

    holdout grants churn
    """
    held = open_set(name).grants()
    return list_reply(held, [views.grant_table(held)])


def set_description(
    name: SetName, file: Annotated[str, argument("FILE", "Markdown, or - for standard input.")]
) -> Reply:
    """Replace a test set's description, such as a competition's rules.

    holdout set-description cup rules.md
    """
    info = open_set(name).set_description(text_file(file))
    return Reply(info, [f"Replaced the description of {name}."])


def tag(
    name: SetName,
    tags: Annotated[list[str], argument("TAG...", "Letter case is ignored.")],
    remove: Annotated[bool, switch("--remove", "Take these off.")] = False,
) -> Reply:
    """Add tags to a test set, or remove them. Everyone with a role sees them.

    holdout tag churn retail eu
    """
    test_set = open_set(name)
    info = test_set.untag(*tags) if remove else test_set.tag(*tags)
    return Reply(info, [f"Tags of {name}: {listed(info['tags']) or 'none'}."])


def archive(
    name: SetName, undo: Annotated[bool, switch("--undo", "List it again.")] = False
) -> Reply:
    """Leave a test set out of everyone's list. Its rules, links and reports stay.

    holdout archive churn
    """
    info = open_set(name).archive(undo=undo)
    if undo:
        return Reply(info, [f"{name} is listed again."])
    still = "" if info["state"] not in ("open", "upcoming") else f" It is still {info['state']}."
    way_back = next_step("List it again", command("archive", name, "--undo"))
    return Reply(info, [f"{name} is archived.{still}", *way_back])


def top_up(
    name: SetName,
    looks: Annotated[int, argument("N", "How many looks to add.")],
    reason: Reason,
    entrant: Entrant = None,
) -> Reply:
    """Add looks to the budget of every entrant, or of one.

    holdout top-up churn 5 --reason 'a second round of review'
    """
    test_set = open_set(name)
    before = test_set.info
    info = test_set.top_up(looks, reason=reason, entrant=entrant)
    added = f"Added {counted(looks, 'look')} on {name}"
    now = sets.looks_left(info) or sets.budget(info)
    done = f"{added} for {entrant}." if entrant else f"{added}: {now}."
    return Reply(info, [done, *_new_notes(before, info)])


def reschedule(
    name: SetName,
    reason: Reason,
    opens_at: Annotated[str | None, option("--opens-at", "TIME", "Without a zone, UTC.")] = None,
    closes_at: Annotated[
        str | None, option("--closes-at", "TIME", "A day alone counts whole. Or: never.")
    ] = None,
) -> Reply:
    """Move a test set's opening or its deadline.

    holdout reschedule cup --closes-at '15 March 2027 6pm CET' --reason outage
    """
    test_set = open_set(name)
    before = test_set.info
    info = test_set.reschedule(reason=reason, opens_at=opens_at, closes_at=closes_at)
    dates = Facts(
        ("opens", format_time(info["opens_at"])),
        ("closes", format_time(info["closes_at"]) or "never"),
    )
    return Reply(
        info, [f"Rescheduled {name}, which is {info['state']}.", dates, *_new_notes(before, info)]
    )


def close(name: SetName, yes: Yes = False) -> Reply:
    """Take no more specs or submissions, for good.

    holdout close churn
    """
    confirm(f"Close {name}? It can never be opened again.", yes=yes)
    info = open_set(name).close()
    return Reply(
        info, [f"{name} is closed. Its results stay readable.", *_step_towards_labels(info)]
    )


def reveal(name: SetName, yes: Yes = False) -> Reply:
    """Release a closed set's withheld and private scores, for good.

    holdout reveal cup
    """
    confirm(f"Release the withheld and private scores of {name}? It cannot be undone.", yes=yes)
    info = open_set(name).reveal()
    board = next_step("See the final ranks", command("leaderboard", name))
    return Reply(info, [f"The scores of {name} are released.", *board])


def retire(name: SetName, yes: Yes = False) -> Reply:
    """Let a closed set's custodians export its labels, for good.

    holdout retire churn
    """
    confirm(f"Retire {name}, so that its labels can leave the vault?", yes=yes)
    info = open_set(name).retire()
    return Reply(info, [f"{name} is retired.", *_step_towards_labels(info)])


def erase(
    name: SetName,
    reason: Reason,
    confirm: Annotated[
        str | None, option("--confirm", "NAME", "The set's name, in place of typing it.")
    ] = None,
) -> Reply:
    """Destroy a set's data, free text and key in all its versions, for good.

    Its log's leaves stay, with the looks. So does the reason: name no person in it.

    holdout erase churn --reason "retention period over"
    """
    test_set = open_set(name)
    review = test_set.review_erasure()
    if confirm is None:
        warning = [*map(erasure.version_line, review["versions"]), *erasure.consequences(review)]
        confirm = name if review["erased"] else typed_name(name, warning)
    erased = test_set._erase(review, reason, confirm)
    return Reply(erased, [*erasure.outcome(erased)])


def transfer(
    name: SetName, to: Annotated[str, argument("USER", "The new custodian.")], reason: Reason
) -> Reply:
    """As an admin, hand a test set to a custodian who replaces the present ones.

    holdout transfer churn grace --reason 'Ada has left'
    """
    held = connect().transfer(name, to, reason=reason)
    return list_reply(held, [f"{held[0]['who']} is now the only custodian of {name}."])


def _new_notes(before: Json, after: Json) -> View:
    return [Notes([note for note in after["notes"] if note not in before["notes"]])]


def _step_towards_labels(info: Json) -> View:
    """Return the next step towards exporting the labels, or what that waits for."""
    name, allowed, refused = info["name"], info["allowed"], info["refused"]
    if "fetch_labels" in allowed:
        fetch = command("download", name, "labels", "--out", f"{name}-labels.csv")
        return next_step("Export its labels", fetch)
    if info["retired_at"]:
        return [refused["fetch_labels"]]
    if "retire" in allowed:
        return next_step("To let its labels be exported", command("retire", name))
    if "reveal" in allowed:
        return next_step("Release what was withheld", command("reveal", name))
    return [refused["reveal"]]
