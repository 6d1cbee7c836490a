"""How large a leak may be, and how one is told beside a score. Every interface says the same."""

import math
from collections.abc import Mapping
from typing import Any

from holdout.protocol.wording import counted


def most_leaked(rows: int) -> int:
    """How many of its rows a part may leak: √n/10 move an accuracy by a fifth of its noise.

    >>> most_leaked(99), most_leaked(100), most_leaked(10_000)
    (0, 1, 10)
    """
    return math.isqrt(rows) // 10


def leak_tag(leak: Mapping[str, Any]) -> str:
    """
    >>> leak_tag({"rows": 3, "of": 1500}), leak_tag({"rows": None, "of": 1500})
    ('3 of 1,500 leaked', 'leaked')
    """
    if leak.get("transform"):
        return "leaked transform"
    if leak.get("dropped"):
        return "had dropped columns"
    return "leaked" if leak["rows"] is None else f"{leak['rows']:,} of {leak['of']:,} leaked"


def leak_sentence(leak: Mapping[str, Any]) -> str:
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


def leak_verdict(report: Mapping[str, Any]) -> str:
    """What a check, or all checks of a spec, came to. It claims no more than what could run.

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
