"""Reports beside other files, with the verdict on each."""

import copy
import gzip
from hashlib import sha256

from tests.proofs.forger import Log, Signer

HTML = '<!doctype html>\n<p class="kind">Holdout report</p>0.500<pre>{}</pre>\n</html>\n'
MARKDOWN = "# Holdout report on forged\n\n0.500\n\n```\n{}```\n\nMethods.\n\n"


def logged(log, text):
    log.add("report", "sam", {"sha256": sha256(text.encode()).hexdigest()})
    return text


def cases():
    """Each case's files, and the verdict on each. The last word is on them all together."""
    log = Log().score(1, 1)
    receipt, older = log.receipt(), log.export()
    before = copy.deepcopy(log)
    report = logged(log, HTML.format(log.checkpoint()))
    markdown = logged(log, MARKDOWN.format(log.checkpoint()))
    extract, other_extract = copy.deepcopy(log).extract(0, 5), copy.deepcopy(log).extract(0)
    export, edited = log.export(), report.replace("0.500", "0.900")
    broken = export | {"entries": export["entries"][1:]}

    meanwhile = copy.deepcopy(before).export()
    restored = copy.deepcopy(before).restore(2)
    rewritten = Log().freeze(1).submit(1, 1, 0.9)
    rewritten.export()
    for later in (restored, rewritten):
        logged(later, "another report")
    stranger = HTML.format(log.checkpoint(Signer(2)))
    quoting = logged(log, MARKDOWN.format(f"{stranger}\n{log.checkpoint()}"))
    return {
        "genuine": ([report, markdown, export, receipt], "ok ok ok ok ok"),
        "in an entrant's extract": ([report, extract], "ok ok ok"),
        "that quotes another checkpoint": ([quoting, log.export()], "ok ok ok"),
        "from PowerShell": ([report.replace("\n", "\r\n").encode("utf-16"), export], "ok ok ok"),
        "packed and trimmed": ([gzip.compress(markdown.strip().encode()), export], "ok ok ok"),
        "alone": ([report], "unchecked unchecked"),
        "with a receipt": ([report, receipt], "unchecked ok unchecked"),
        "with an older export": ([report, older], "unchecked ok unchecked"),
        "with an export made meanwhile": ([report, meanwhile], "unchecked ok unchecked"),
        "with another set's export": ([report, Log("other").export()], "unchecked ok unchecked"),
        "with another's extract": ([report, other_extract], "unchecked ok unchecked"),
        "lost in a restore": ([report, restored.export()], "unchecked ok unchecked"),
        "with a broken export": ([report, broken, receipt], "unchecked failed ok index"),
        "edited": ([edited, report, receipt, export], "failed ok ok ok report"),
        "edited, with an old export too": ([older, edited, export], "ok failed ok report"),
        "edited, and alone": ([edited], "unchecked unchecked"),
        "without its checkpoint": ([HTML.format(""), export], "failed ok report"),
        "under another key": ([stranger, export], "failed ok signature"),
        "of a rewritten log": ([report, rewritten.export()], "failed ok one_history"),
        "beside what is no evidence": (["%PDF-1.7", report, export], "failed ok ok form"),
        "beside a contradiction": ([report, export, rewritten.export()], "ok ok ok one_history"),
    }
