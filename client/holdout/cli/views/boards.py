"""Leaderboards."""

from collections.abc import Iterator

from holdout._client.boards import optimism_sentence
from holdout._client.replies import Json
from holdout.cli.terminal import Block, Rows, facts, heading
from holdout.cli.views.leaks import leak_facts
from holdout.cli.views.words import Digits, figures, listed, with_interval
from holdout.protocol.specs import short
from holdout.protocol.wording import WITHHELD, counted, on_rows


def leaderboard(board: Json, digits: Digits) -> Iterator[Block]:
    metric, lines = board["metric"], board["items"]
    rows = on_rows(board["on"])
    yield heading(f"{board['test_set']}: by {metric}{rows}, {board['better']} is better")
    if not lines:
        yield "Nothing has been scored yet."
        return
    cells = [_cells(line, board, digits) for line in lines]
    headers = list(dict.fromkeys(header for line in cells for header in line))
    others = [
        it for it in headers if it != metric and any(it in (x["scores"] or ()) for x in lines)
    ]
    spec = ["spec"] if all(line["name"] for line in lines) else []
    yield Rows(
        headers,
        ([line.get(header) for header in headers] for line in cells),
        right=["rank", metric, "look", "looks", "was", "move"],
        spare=[
            "public",
            *(["looks", "was", "name"] if board["competition"] else spec),
            *others,
        ],
    )
    yield ""
    if any(line[""].startswith("~") for line in cells):
        yield "~ Its interval overlaps the leader's, so this set may not tell them apart."
    if reasons := dict.fromkeys(WITHHELD[it["withheld"]] for it in lines if "withheld" in it):
        yield f"Withheld: {' or '.join(reasons)}."
    yield _optimism(board)
    if remarks := [*_disqualified(lines), *_copies(board)]:
        yield ""
        yield facts(*remarks, style="yellow")
    yield from leak_facts([(_who(line, board), line.get("leak")) for line in lines])


def _who(line: Json, board: Json) -> str:
    return str(line["entrant"] if board["competition"] else line["name"] or short(line["spec"]))


def _cells(line: Json, board: Json, digits: Digits) -> Json:
    metric, public = board["metric"], line["scores"] or {}
    deciding = line.get(board["ranked_by"]) or {}
    value, interval = "" if line.get("metric_failed") else "withheld", ""
    if metric in deciding and not line.get("metric_failed"):
        value, interval = figures(deciding[metric], digits)
    spec = line["spec"] and short(line["spec"])
    if board["competition"]:
        who = {"entrant": line["entrant"], "name": line["name"] or spec}
        looks = {"looks": line["looks_used"]}
    else:
        who, looks = {"name": line["name"], "spec": spec}, {"look": line["look"]}
    on_public = public.get(metric) if board["ranked_by"] == "private_scores" else None
    marks = {
        "~": line["overlaps_leader"] and line["rank"] != 1,
        "baseline": line["baseline"],
        "disqualified": line["disqualified"],
        "leak": line.get("leak"),
        "failed": line.get("metric_failed"),
        "custodian": line["by_custodian"] and not line["baseline"],
    }
    return {
        "rank": line["rank"] or "-",
        **who,
        metric: value,
        "95% interval": interval,
        "public": with_interval(on_public, digits),
        "was": line.get("public_rank"),
        "move": None if line.get("move") is None else f"{line['move']:+}".replace("+0", "="),
        **looks,
        "": " ".join(mark for mark, applies in marks.items() if applies),
        **{name: with_interval(it, digits) for name, it in deciding.items() if name != metric},
    }


def _optimism(board: Json) -> str:
    used = f"{counted(board['looks_used'], 'look')} used."
    if not board["optimism"]:
        return used
    return f"{used} {optimism_sentence(board['looks_used'], board['optimism'])}"


def _disqualified(lines: list[Json]) -> Iterator[tuple[str, str]]:
    for line in lines:
        if line["disqualified"]:
            yield "Disqualified", f"{line['entrant']}: {line['disqualified']}"


def _copies(board: Json) -> Iterator[tuple[str, str]]:
    for copies in board.get("identical_files") or ():
        senders = (f"{it['entrant']} ({short(it['spec'])})" for it in copies["sent_by"])
        yield "Identical files", listed(senders)
