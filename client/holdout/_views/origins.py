"""Where a score's predictions came from: declared, run, or fitted and run.

`ran` is that of a result, a run or a board's line. Where nothing was run, nothing is said.
"""

from collections.abc import Iterable, Iterator

from holdout._views.blocks import Cell, Facts, Json, Tag
from holdout.protocol.specs import short

DECLARED, RUN, FITTED = "declared", "run", "fitted and run"

MEANINGS = {
    FITTED: "a runner fitted the bundle without any test row, and then ran it on them",
    RUN: "a runner ran the bundle on the test inputs",
    DECLARED: "a file was sent, and its pipeline is the sender's word",
}
ON_TRUST = "That rests on the runner's operator, and does not tell what a bundle had memorised."


def origin(ran: Json | None) -> str:
    """
    >>> origin(None), origin({"fitted": False}), origin({"fitted": True})
    ('declared', 'run', 'fitted and run')
    """
    return DECLARED if not ran else FITTED if ran["fitted"] else RUN


def any_ran(scored: Iterable[Json | None]) -> bool:
    return any(each and each.get("ran") for each in scored)


def origin_tags(scored: Json | None, *, beside_runs: bool = False) -> list[Tag]:
    """Return a score's tag. A file gets one only beside scores that were run."""
    if scored and scored.get("ran"):
        word = origin(scored["ran"])
        return [Tag(word, "accent", brief="fitted" if word == FITTED else None)]
    return [Tag(DECLARED)] if beside_runs and scored and scored["look"] else []


def sentence(ran: Json | None) -> str:
    """
    >>> sentence({"fitted": False})
    'Run: a runner ran the bundle on the test inputs.'
    """
    word = origin(ran)
    return f"{word.capitalize()}: {MEANINGS[word]}."


def legend(scored: Iterable[Json | None]) -> Iterator[str]:
    """Yield what each origin among the scores means, if any was run."""
    found = {origin(each.get("ran")) for each in scored if each and each["look"]}
    if found - {DECLARED}:
        yield from (f"{word.capitalize()}: {MEANINGS[word]}." for word in MEANINGS if word in found)


def run_facts(ran: Json | None) -> Facts:
    if not ran:
        return Facts()
    return Facts(
        ("predictions", Cell(origin(ran), [f"by {ran['runner']}"])),
        ("bundle", Cell(short(ran["bundle"]), style="hash")),
        ("environment", Cell(short(ran["environment"].removeprefix("sha256:")), style="hash")),
    )
