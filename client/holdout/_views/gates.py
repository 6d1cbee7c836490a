"""A verdict, and a gate's rules and history."""

import re
from collections.abc import Callable, Iterator

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Facts,
    Heading,
    Json,
    Notes,
    Table,
    Tag,
    score_cell,
    time_cell,
)
from holdout._views.results import slice_differences, spec_cell
from holdout._views.words import format_time, number, on_rows
from holdout.protocol.actions import EVERYONE
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing, printable

Quote = Callable[[str], str]  # marks a user's text

_FALSE_PASS = 0.025
_VERBS = {"pass": "passes", "fail": "fails", "unclear": "is not shown to pass"}


def headline(verdict: Json, name: str, quote: Quote = str) -> str:
    """Return a verdict in one line. Its log entry's body is enough for that.

    >>> failed = {"check": "slices", "verdict": "fail", "slice": {"column": "land", "value": "FR"}}
    >>> headline({"verdict": "fail", "checks": [failed]}, "deep")
    'deep fails the gate: it is worse on land = FR'
    """
    why = listing(_reasons(verdict, quote))
    return f"{quote(name)} {_VERBS[verdict['verdict']]} the gate" + (why and f": {why}")


def _reasons(verdict: Json, quote: Quote = str) -> Iterator[str]:
    for check in verdict["checks"]:
        if check["check"] == "unchanged":
            yield "it has production's own predictions"
        if check["verdict"] != verdict["verdict"] or check["verdict"] == "pass":
            continue
        verb = "is" if check["verdict"] == "fail" else "may be"
        if check["check"] == "margin":
            yield f"its {check['metric']} {verb} worse by more than the margin"
        elif check["check"] != "slices":
            side = "below" if check["check"] == "at_least" else "above"
            yield f"its {check['metric']} {verb} {side} the limit"
        elif check["verdict"] == "unclear":
            yield "no slice has the rows for a test"
        elif named := check["slice"]:
            yield f"it is worse on {quote(named['column'])} = {quote(named['value'])}"
        else:
            yield "it is worse on a slice"


def rule_words(rule: Json) -> str:
    parts = []
    if rule["margin"] is not None:
        parts.append(f"{rule['metric']} at most {number(rule['margin'])} worse than production")
    for key in ("at_least", "at_most"):
        words = key.replace("_", " ")
        parts += [f"{metric} {words} {number(limit)}" for metric, limit in rule[key].items()]
    if rule["each_slice"]:
        by = f" by more than {number(rule['slice_margin'])}" if rule["slice_margin"] else ""
        parts.append(f"no slice worse{by} in {rule['metric']}")
    return "; ".join([*parts, *(["submitters promote"] if rule["submitters_promote"] else [])])


def verdict(judged: Json) -> Iterator[Block]:
    detail = judged["verdict"] + (", as before" if judged["replayed"] else "")
    yield Heading(f"{_name(judged)} at the gate of {judged['test_set']}", detail)
    yield from (f"{headline(judged, _name(judged))}.", "", checks_table(judged), "")
    yield from remarks(judged)
    if judged["slices"]:
        yield from ("", slices_table(judged))
    yield Notes(judged["notes"])


def slices_table(judged: Json) -> Table:
    return slice_differences(judged["slices"], _name(judged), _baseline(judged))


def checks_table(judged: Json) -> Table:
    def condition(check: Json) -> str:
        limit, metric = number(check["limit"]), check["metric"]
        if check["check"] == "unchanged":
            return "the same predictions as production"
        if check["check"] == "margin":
            return f"{metric} at most {limit} worse"
        if check["check"] == "slices":
            return "no slice worse" + (f" by more than {limit}" if check["limit"] else "")
        return f"{metric} {check['check'].replace('_', ' ')} {limit}"

    rows = (
        [
            condition(check),
            score_cell(check["score"], signed=check["check"] == "margin"),
            check["verdict"],
        ]
        for check in judged["checks"]
    )
    return Table(["condition", Column("found", "score"), "verdict"], rows).filled()


def remarks(judged: Json, quote: Quote = str) -> Iterator[str]:
    """Yield what it was judged by, how many others were tried, and what would settle it."""
    rule, tried = judged["rule"], judged["candidates"]
    against = f" against {quote(_baseline(judged))}" if judged["baseline"] else ""
    yield (
        f"Judged{against}{on_rows(judged['on'])}, by the rule that {quote(rule['by'])} set on "
        f"{format_time(rule['at'])}."
    )
    if judged["checks"][0]["check"] == "unchanged":
        return
    luck = ""
    if tried > 1:
        chance = 1 - (1 - _FALSE_PASS) ** tried
        luck = f" If each just missed the rule, luck would pass one up to {chance:.0%} of the time."
    where = " against this baseline" if judged["baseline"] else ""
    yield f"{counted(tried, 'candidate')} had been tried{where}, this one included.{luck}"
    unclear = [check for check in judged["checks"] if check["verdict"] == "unclear"]
    if judged["verdict"] == "unclear" and all(check["score"] for check in unclear):
        needed = [check["rows_needed"] for check in unclear]
        if all(needed):
            yield f"About {max(needed):,} rows would settle it. These are {judged['rows']:,}."
        else:
            yield "It lies right on the limit, so more rows may not settle it."


def markdown(judged: Json) -> str:
    """Return a comment for a pull request. Its readers may have no role, so it has no slices."""
    table = checks_table(judged)
    lines = [[column.heading for column in table.columns], ["---"] * len(table.columns)]
    lines += [[str(cell) for cell in row] for row in table.rows]
    paragraphs = [
        f"### Gate of {_code(judged['test_set'])}: {judged['verdict']}",
        f"{headline(judged, _name(judged), _code)}.",
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
        " ".join(remarks(judged, _code)),
        *(f"Note: {_code(note['message'])}" for note in judged["notes"]),
        f"Spec {_code(judged['spec'])}, log entry {judged['entry']}.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _code(text: str) -> str:
    """Return a code span, in which no link, mention or markup takes effect.

    >>> _code("@all"), _code("a`b")
    ('`@all`', '`` a`b ``')
    """
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _name(judged: Json) -> str:
    return str(judged["name"] or short(judged["spec"]))


def _baseline(judged: Json) -> str:
    return str(judged["baseline_name"] or short(judged["baseline"]))


def standing(gates: Json) -> Facts:
    rule, now = gates["rule"], gates["production"]
    return Facts(
        ("rule", rule_words(rule) if rule else "none"),
        ("production", spec_cell(now["spec"], now["name"], EVERYONE) if now else "nothing"),
    )


def history(gates: Json) -> Iterator[Block]:
    yield from (Heading(f"The gate of {gates['test_set']}"), standing(gates))
    for title, table in tables(gates).items():
        yield from ("", Heading(title), table)


def tables(gates: Json) -> dict[str, Table]:
    """Return the parts of the history that have any rows, by their titles."""
    verdicts = (
        [
            time_cell(judged["at"], judged["by"]),
            spec_cell(judged["spec"], judged["name"], EVERYONE),
            Cell(judged["verdict"], list(_reasons(judged))),
            judged["baseline"] and spec_cell(judged["baseline"], judged["baseline_name"], EVERYONE),
            number(judged["candidates"]),
        ]
        for judged in gates["verdicts"]
    )
    promotions = (
        [
            time_cell(promotion["at"], promotion["by"]),
            time_cell(promotion["until"]),
            spec_cell(promotion["spec"], promotion["name"], EVERYONE, _overruled(promotion)),
            promotion["verdict"] or Cell("none", style="quiet"),
            promotion["reason"],
        ]
        for promotion in gates["promotions"]
    )
    rules = ([time_cell(rule["at"], rule["by"]), rule_words(rule)] for rule in gates["rules"])
    spec, since = Column("spec", "name"), Column("from", "time")
    when = Column("when", "time", spare=True)
    found = {
        "Verdicts": Table(
            [when, spec, "verdict", "against", Column("tried", "number")],
            verdicts,
        ),
        "In production": Table(
            [since, Column("until", "time", spare=True), spec, "verdict", "reason"], promotions
        ),
        "Rules": Table([since, "rule"], rules),
    }
    return {title: table.filled() for title, table in found.items() if table.rows}


def _overruled(promotion: Json) -> list[Tag]:
    return [Tag("did not pass", "bad")] if promotion["verdict"] in ("fail", "unclear") else []
