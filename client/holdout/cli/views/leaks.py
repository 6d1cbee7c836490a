"""What leak checks found."""

from collections.abc import Iterator

from holdout._client.leaks import parse_findings
from holdout._client.replies import Json
from holdout.cli.terminal import Block, facts
from holdout.protocol.leaks import leak_sentence, leak_tag, leak_verdict


def findings(report: Json) -> Iterator[Block]:
    yield leak_verdict(report)
    if found := parse_findings(report):
        yield facts(*(("Leak", finding) for finding in found), style="bold red")


def tag_of(scored: Json) -> str | None:
    """For whatever has a score, and so may have a `leak`."""
    return leak_tag(scored["leak"]) if scored.get("leak") else None


def leak_facts(named: list[tuple[str, Json | None]]) -> Iterator[Block]:
    """A line for each name that has a leak."""
    if told := [("Leak", f"{name}: {leak_sentence(leak)}") for name, leak in named if leak]:
        yield ""
        yield facts(*told, style="bold red")
