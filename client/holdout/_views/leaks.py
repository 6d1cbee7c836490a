"""A leak check, and the mark that a leak leaves on a score."""

from collections.abc import Iterable, Iterator

from holdout._views.blocks import Block, Json, Notes, Tag, warning
from holdout.protocol.wording import counted

_ROWS_SHOWN = 10


def leak_tag(leak: Json) -> str:
    """
    >>> leak_tag({"rows": 3, "of": 1500}), leak_tag({"rows": None, "of": 1500})
    ('3 of 1,500 leaked', 'leaked')
    """
    if leak.get("transform"):
        return "leaked transform"
    if leak.get("dropped"):
        return "had dropped columns"
    return "leaked" if leak["rows"] is None else f"{leak['rows']:,} of {leak['of']:,} leaked"


def leak_sentence(leak: Json) -> str:
    """
    >>> leak = {"rows": 9, "of": 50, "ranked": False, "reason": "A ceiling", "found_later": False}
    >>> print(leak_sentence(leak))
    9 of 50 test rows leaked into its training data, so it has no rank. Scored anyway: A ceiling
    """
    rows = "Some" if leak["rows"] is None else f"{leak['rows']:,} of {leak['of']:,}"
    effect = "" if leak["ranked"] else ", so it has no rank"
    later = " That was found after it was scored." if leak["found_later"] else ""
    reason = f" Scored anyway: {leak['reason']}" if leak["reason"] else ""
    cause = f"{rows} test rows leaked into its training data"
    if transform := leak.get("transform"):
        cause = f"{transform} was fitted on rows outside its training data"
    if dropped := leak.get("dropped"):
        cause = f"It was made before an amendment dropped {', '.join(dropped)}"
    return f"{cause}{effect}.{later}{reason}"


def leak_verdict(report: Json) -> str:
    """Return what a check, or all checks of a spec, came to, claiming no more than could run.

    >>> report = {"rows": 80, "checked": ["shared_ids"], "unchecked": [], "findings": []}
    >>> print(leak_verdict(report))
    No leak found in 80 training rows. Checked: shared ids.
    >>> print(leak_verdict(report | {"unchecked": ["duplicate_rows"]}))
    Only partly checked. Not checked: duplicate rows. Not found in 80 training rows: shared ids.
    """
    checked, unchecked = (
        ", ".join(report[key]).replace("_", " ") for key in ("checked", "unchecked")
    )
    rows = counted(report["rows"], "training row")
    if report["findings"]:
        part = report.get("on", "test")
        size = "Some" if report["leaked"] is None else f"{report['leaked']:,} of {report['of']:,}"
        effect = ", too many for an honest score" if report["too_large"] else ""
        others = f" Not checked: {unchecked}." if unchecked else ""
        return f"{size} {part} rows leaked into {rows}{effect}. Checked: {checked}.{others}"
    if not checked:
        return "No check for leaks could run on this training data."
    if unchecked:
        return f"Only partly checked. Not checked: {unchecked}. Not found in {rows}: {checked}."
    return f"No leak found in {rows}. Checked: {checked}."


def finding_sentence(finding: Json) -> str:
    what = "files" if finding.get("files") else "rows"
    shown = finding[what][:_ROWS_SHOWN]
    more = ", …" if finding["count"] > len(shown) else ""
    rows = f" {what.capitalize()}: {', '.join(map(str, shown))}{more}" if shown else ""
    return f"{finding['message']}{rows}"


def leak_check(report: Json) -> Iterator[Block]:
    yield leak_verdict(report)
    yield Notes([warning(finding_sentence(finding), "leak") for finding in report["findings"]])
    yield Notes(report.get("notes"))


def leak_tags(scored: Json | None) -> list[Tag]:
    """Return the tag of a result, a run or a board's line, if it has a leak."""
    leak = scored and scored.get("leak")
    return [Tag(leak_tag(leak), "bad", leak["reason"], "leak")] if leak else []


def leak_warnings(named: Iterable[tuple[str, Json | None]]) -> list[Json]:
    return [warning(f"{name}: {leak_sentence(leak)}", "leak") for name, leak in named if leak]
