"""Results and comparisons."""

from collections.abc import Iterator

from holdout._client.replies import Json, looks_line
from holdout._client.specs import spec_label
from holdout.cli.terminal import Block, Rows, heading
from holdout.cli.views.leaks import leak_facts
from holdout.cli.views.words import Digits, figures, notes, when, with_interval
from holdout.protocol.wording import ABOUT_POOL, POOL, counted


def score_table(scores: Json, digits: Digits, header: str = "score") -> Rows:
    rows = (
        [metric, *figures(score, digits), f"{score['step']:,.7g}" if "step" in score else None]
        for metric, score in scores.items()
    )
    return Rows(["metric", header, "95% interval", "rounded to"], rows, right=[header])


def result(scored: Json, digits: Digits) -> Iterator[Block]:
    spec = spec_label(scored["name"], scored["spec"])
    yield heading(f"{spec} on {scored['test_set']}: {looks_line(scored)}")
    if scored["replayed"]:
        by = f"{when(scored['scored_at'])} by {scored['scored_by']}"
        yield f"Replayed: these predictions were scored at {by}. No look was spent."
    yield from scores_of(scored, digits)


def scores_of(scored: Json, digits: Digits) -> Iterator[Block]:
    scores, earlier = scored["scores"] or {}, scored.get("supersedes") or {}
    private, before = scored.get("private_scores") or {}, earlier.get("scores") or {}
    header = "public" if scored["on"] == "public" else "score"
    if private or (scores and before):
        columns = {header: scores, "private": private}
        columns[f"superseded, look {earlier.get('look')}"] = before
        yield Rows(
            ["metric", *columns],
            (
                [metric, *(with_interval(it.get(metric), digits) for it in columns.values())]
                for metric in scores | private
            ),
        )
    elif scores:
        yield score_table(scores, digits, header)
    else:
        yield "  No score is shown."
    if earlier:
        yield f"It supersedes {spec_label(earlier['name'], earlier['spec'])}: {earlier['reason']}"
        yield from leak_facts([("the superseded spec", earlier.get("leak"))])
    yield from _slices(scored, list(scores or private), digits)
    yield from notes(scored["notes"])


def dev_check(checked: Json, info: Json) -> Iterator[Block]:
    yield heading(f"On the {counted(checked['rows'], 'dev row')} of {checked['test_set']}")
    yield score_table(checked["scores"], info["digits"])
    yield ""
    yield (
        f"No look was spent. This is dev check {checked['dev_checks']:,}; the more you tune on "
        "the dev rows, the more their score flatters."
    )
    yield from notes(checked["notes"])


def _slices(scored: Json, metrics: list[str], digits: Digits) -> Iterator[Block]:
    slices, counts = scored.get("slices") or {}, scored.get("slice_rows") or {}
    for column, parts in slices.items():
        sizes = {value: f"{rows:,}" for value, rows in counts.get(column, {}).items()}
        rows = (
            [value, sizes.get(value), *(with_interval(scores.get(it), digits) for it in metrics)]
            for value, scores in parts.items()
        )
        table = Rows([f"by {column}", "rows", *metrics], rows, right=["rows"], spare=metrics[1:])
        yield from ("", table if parts else f"There are too few rows for slices by {column}.")
    if any(POOL in parts for parts in slices.values()):
        yield ABOUT_POOL
    if slices and scored["on"] == "public":
        counted_too = ", and the counts take in the private ones" if counts else ""
        yield f"Slices are scored on their public rows{counted_too}."


def comparison(pair: Json, a: str, b: str, info: Json) -> Iterator[Block]:
    digits, gaps = info["digits"], pair["differences"]
    directions = {it["name"]: it["better"] for it in info["metric_details"]}
    rows = "all rows" if pair["on"] == "all" else f"the {pair['on']} rows"
    yield heading(f"{a} against {b}, on {rows} of {pair['test_set']}")
    sides = (pair["a_scores"], pair["b_scores"])
    yield Rows(
        ["metric", a, b],
        ([metric, *(with_interval(it[metric], digits) for it in sides)] for metric in gaps),
    )
    yield ""
    yield Rows(
        ["metric", "difference", "paired 95% interval", "better"],
        (
            [metric, *figures(gap, digits, "+"), _better(gap, directions[metric], a, b)]
            for metric, gap in gaps.items()
        ),
        right=["difference"],
    )
    yield from leak_facts([(a, pair.get("a_leak")), (b, pair.get("b_leak"))])
    if pair["pairs_left"] is not None:
        yield ""
        yield f"No look was spent. You can compare {counted(pair['pairs_left'], 'more pair')}."


def _better(difference: Json, direction: str, a: str, b: str) -> str:
    if difference["low"] <= 0 <= difference["high"]:
        return "cannot tell"
    return a if (difference["low"] > 0) == (direction == "higher") else b
