"""A result, a check and a comparison."""

from collections.abc import Iterator, Sequence

from holdout._views.blocks import (
    Block,
    Cell,
    Column,
    Heading,
    Json,
    Link,
    Notes,
    Scores,
    Table,
    Tag,
    score_cell,
    warning,
)
from holdout._views.leaks import leak_tag, leak_warnings
from holdout._views.origins import origin, sentence
from holdout._views.words import WITHHELD, format_time, listed, number, on_rows
from holdout.protocol.specs import short
from holdout.protocol.wording import POOL, counted, listing


def spec_label(name: str | None, spec_hash: str) -> str:
    return f"{name} ({short(spec_hash)})" if name else short(spec_hash)


def spec_cell(spec_hash: str, name: str | None, entrant: str, tags: Sequence[Tag] = ()) -> Cell:
    link = Link("specs", spec_hash, entrant)
    return Cell(name or short(spec_hash), tags=tags, style="" if name else "hash", link=link)


def released_cell(scored: Json | None, metric: str, part: str = "scores") -> Cell:
    """Return one score of a result, a run or a board's line, or else why there is none."""
    if not scored or not scored["look"]:
        return score_cell(None, "not scored")
    if scored.get("withheld"):
        return Cell("withheld", [WITHHELD[scored["withheld"]]], style="quiet")
    if (scores := scored.get(part)) is None:
        return Cell()
    score = scores.get(metric)
    # Version 0.1.0 stored a failure as zeros, which would pass for a perfect loss.
    has_failed = any(note["code"] == "metric_failed" for note in scored.get("notes", ()))
    is_void = has_failed and score and not (score["value"] or score["low"] or score["high"])
    return score_cell(None if is_void else score, "not computed")


def result(scored: Json, *, with_hash: bool = False) -> Iterator[Block]:
    name, spec = scored["name"], scored["spec"]
    label = spec_label(name, spec) if with_hash else name or short(spec)
    looks = f"look {scored['look']}, {scored['looks_left']:,} left"
    if (today := scored.get("looks_left_today")) is not None:
        looks += f", {today:,} of them today"
    replayed = ", replayed" if scored["replayed"] else ""
    yield Heading(f"{label} on {scored['test_set']}", looks + replayed)
    if scored["replayed"]:
        by = f"{format_time(scored['scored_at'])} by {scored['scored_by']}"
        yield f"Replayed: these predictions were scored on {by}. No look was spent."
    if ran := scored.get("ran"):
        yield sentence(ran)
    yield from scores_of(scored)


def scores_of(scored: Json) -> Iterator[Block]:
    """Yield a result's scores, slices and notes."""
    earlier = scored.get("supersedes")
    shown = "public" if scored.get("on") == "public" else ""
    parts = {shown: scored["scores"], "private": scored.get("private_scores")}
    if parts := {rows: scores for rows, scores in parts.items() if scores}:
        yield Scores(parts, earlier and earlier["scores"])
    for column, slices in (scored.get("slices") or {}).items():
        too_few = f"There are too few rows for slices by {column}."
        yield from ("", slice_table(scored, column, list(scored["scores"])) if slices else too_few)
        yield from about_slices(scored, column)
    remarks = filter(None, [_steps(parts), earlier and supersedes(earlier)])
    yield Notes([*({"message": text, "level": "info"} for text in remarks), *scored["notes"]])


def _steps(parts: Json) -> str:
    steps = listed(
        f"{rows} {metric} in steps of {number(score['step'])}".strip()
        for rows, scores in parts.items()
        for metric, score in scores.items()
        if score.get("step")
    )
    return steps and f"Rounded to follow the noise: {steps}."


def supersedes(earlier: Json) -> str:
    look = "never scored" if earlier["look"] is None else f"look {earlier['look']}"
    leak = f", {leak_tag(earlier['leak'])}" if earlier.get("leak") else ""
    name = earlier["name"] or short(earlier["spec"])
    return f"supersedes {name} ({look}{leak}): {earlier['reason']}"


def metric_column(
    metric: str, *, public: bool, figure: bool = False, spare: bool = False
) -> Column:
    title = f"public {metric}" if public else metric
    return Column(title, "figure" if figure else "score", spare=spare, typed=not public)


def slice_table(scored: Json, column: str, metrics: Sequence[str]) -> Table:
    sizes = (scored.get("slice_rows") or {}).get(column) or {}
    columns = [
        Column(column, "name", typed=True),
        Column("rows", "number"),
        *(
            metric_column(name, public=scored["on"] == "public", figure=True)
            for name in metrics[:1]
        ),
        *(metric_column(name, public=False, spare=True) for name in metrics[1:]),
    ]
    rows = (
        [
            value,
            number(sizes[value]) if sizes else None,
            *(score_cell(scores.get(name), "not computed") for name in metrics),
        ]
        for value, scores in scored["slices"][column].items()
    )
    return Table(columns, rows).filled()


def about_slices(scored: Json, column: str) -> Iterator[str]:
    if POOL in scored["slices"][column]:
        yield f"{POOL} holds the remaining values together, so that no score rests on a few rows."
    if scored["on"] == "public" and (scored.get("slice_rows") or {}).get(column):
        yield "The counts take in private rows, so as not to tell which those are."


def check(checked: Json) -> Iterator[Block]:
    rows = counted(checked["rows"], "row")
    if checked.get("scores") is None:
        yield Heading(f"{rows} would be accepted; no look spent")
    else:
        number = checked.get("dev_checks")  # A job's has none.
        yield Heading(f"dev check {number:,}" if number else "dev score", f"{rows}, no look spent")
        yield Scores({"dev": checked["scores"]})
    yield Notes(checked["notes"])


def comparison(pair: Json) -> Iterator[Block]:
    a, b = side_names(pair)
    rows = on_rows(pair["on"]) or " on all rows"
    yield Heading(f"{a} against {b},{rows} of {pair['test_set']}")
    table = comparison_table(pair)  # It is too wide for a terminal.
    sides = [Column(name, "score", typed=True) for name in (a, b)]
    yield Table(["metric", *sides], (row[:3] for row in table.rows))
    yield from ("", table.select([0, 3, 4]))
    if slices := comparison_slices(pair):
        yield from ("", slices)
    yield Notes(comparison_warnings(pair))
    if pair["pairs_left"] is not None:
        yield from ("", pairs_left(pair))


def side_names(pair: Json) -> list[str]:
    """Return names that tell the two specs apart."""

    def name(side: str) -> str:
        called: str = pair[f"{side}_name"] or short(pair[side])
        if pair["a_entrant"] != pair["b_entrant"]:
            return f"{called} ({pair[f'{side}_entrant']})"
        is_shared = pair["a_name"] == pair["b_name"]
        return spec_label(pair[f"{side}_name"], pair[side]) if is_shared else called

    return [name("a"), name("b")]


def comparison_table(pair: Json) -> Table:
    names = dict(zip("ab", side_names(pair), strict=True))
    columns = [
        Column("metric", "name"),
        *(Column(name, "score", spare=True, typed=True) for name in names.values()),
        Column("difference", "figure", interval="paired 95% interval"),
        Column("better"),
    ]
    rows = (
        [
            metric,
            *(score_cell(pair[f"{side}_scores"][metric]) for side in names),
            score_cell(difference, signed=True),
            _better(names.get(pair["better"][metric]), collapsed=metric in pair["collapsed"]),
        ]
        for metric, difference in pair["differences"].items()
    )
    return Table(columns, rows)


def _better(name: str | None, *, collapsed: bool) -> Cell:
    if name is None:
        return Cell("cannot tell", style="quiet")
    return Cell(name, tags=[Tag("worse on a slice", "bad")] if collapsed else [])


def comparison_slices(pair: Json) -> Table | None:
    """Return the first metric's slices, and those of the others in which a side is worse."""
    first = next(iter(pair["differences"]), None)
    shown = [part for part in pair["slices"] or () if part["metric"] == first or part["worse"]]
    return slice_differences(shown, *side_names(pair)) if shown else None


def slice_differences(slices: Sequence[Json], a: str, b: str) -> Table:
    names = {"a": a, "b": b}
    columns = [
        Column("slice", "name"),
        Column("metric"),
        *(Column(name, "number", spare=True, typed=True) for name in (a, b)),
        Column("difference", "score"),
        Column("worse"),
    ]
    rows = (
        [
            f"{part['column']} = {part['value']}",
            part["metric"],
            *(score_cell(part[side], "not computed").text for side in names),
            score_cell(part["difference"], signed=True),
            names.get(part["worse"]),
        ]
        for part in slices
    )
    return Table(columns, rows).filled()


def comparison_warnings(pair: Json) -> list[Json]:
    leaks = pair.get("a_leak"), pair.get("b_leak")
    notes = leak_warnings(zip(side_names(pair), leaks, strict=True))
    for metric in pair["collapsed"]:
        side = pair["better"][metric]
        where = listing(
            f"{part['column']} = {part['value']}"
            for part in pair["slices"] or ()
            if (part["metric"], part["worse"]) == (metric, side)
        )
        told = f"{side_names(pair)[side == 'b']} has the better {metric} overall, but is worse on "
        notes.append(warning(f"{told}{where or 'a slice'}.", "Slice"))
    if pair["slices"] and pair["on"] == "private":
        notes.append({"message": "The slices are of the public rows.", "level": "info"})
    if pair.get("a_ran") or pair.get("b_ran"):
        (a, b), first, second = side_names(pair), *(origin(pair.get(f"{s}_ran")) for s in "ab")
        told = f"Both were {first}." if first == second else f"{a} was {first}; {b} was {second}."
        notes.append({"message": told, "level": "info"})
    return notes


def pairs_left(pair: Json) -> str:
    return f"No look was spent. You can compare {counted(pair['pairs_left'], 'more pair')}."
