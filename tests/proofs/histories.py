"""Correctly signed histories: lawful ones near each rule's edge, and ones that break it."""

import json
from hashlib import sha256

from tests.proofs.forger import NAME, VAULT, Log, Signer, spec

DEADLINE = "2030-01-02T00:00:00Z"
ONE = {"value": 1, "low": 1, "high": 1}
LEAK = {"rows": 9, "of": 50}
COUNTS = {"entries": 3, "sealed": 0, "parts": 0}
WITH_METHOD = COUNTS | {"method": 2}
RECEIPT_1, RECEIPT_2 = ({"format": f"holdout-receipt/{number}"} for number in (1, 2))


def rivals(**rules):
    return Log(competition=True, finals=1, **rules)


def team():
    return rivals().grant("owls", "submitter", ["tia"])


def successor():
    return Log(amends={"id": "old", "size": 1, "root": ""})


def inherited(log, seed, look):
    return log.freeze(seed, "inherit", by="cora").submit(seed, look, action="rescore", by="cora")


def member(log, action, user="tia", name="owls"):
    return log.add(action, "admin", {"team": name, "user": user})


def top_up(log, by="cora", **named):
    return log.add("top_up", by, {"looks": 1, "reason": "r"}, **named)


def reschedule(log, closes_at):
    return log.add("reschedule", "cora", {"opens_at": None, "closes_at": closes_at})


def disqualify(log, undo=False):
    return log.add("disqualify", "cora", {"undo": undo}, entrant="sam")


def closed(log):
    return log.add("close", "cora")


def private(log, seed, look, **named):
    return log.act("score_private", {"private_scores": {}}, spec=spec(seed), look=look, **named)


def scored_as(log, score, **more):
    body = {"scores": {"accuracy": score}, "predictions_fingerprint": ""} | more
    return log.freeze(1).act("submit", body, spec=spec(1), look=1)


def marked(log, seed, by="sam", version=2, leak=LEAK, **named):
    return log.act("mark_leak", {"leak": leak}, by, spec=spec(seed), version=version, **named)


def frozen_as(text):
    hashed = "sha256:" + sha256(text.encode()).hexdigest()
    return Log().act("freeze", spec=hashed, pipeline=text)


def lawful():
    """Each is exported, and must verify."""
    return {
        "the whole budget": Log().score(1, 1).score(2, 2),
        "a top-up": top_up(Log(looks=1).score(1, 1)).score(2, 2),
        "an entrant's own top-up": top_up(rivals(looks=1).score(1, 1), entrant="sam").score(2, 2),
        "known predictions after the last look": (
            Log(looks=1).score(1, 1).freeze(2).submit(2, 1, outcome="known")
        ),
        "a known score spelt otherwise": (
            Log().freeze(1).submit(1, 1, 1).freeze(2).submit(2, 1, 1.0, outcome="known")
        ),
        "a replay after closing": closed(Log().score(1, 1)).submit(1, 1, outcome="replayed"),
        "refusals of a stranger": Log().add("submit", "eve", outcome="refused"),
        "the next day": Log(looks_per_day=1).score(1, 1).at("2030-01-02T00:00").score(2, 2),
        "a later deadline": (
            reschedule(Log(closes_at=DEADLINE), None).at("2030-01-03T00:00").score(1, 1)
        ),
        "a baseline before the opening": (
            rivals(opens_at=DEADLINE).score(1, 1, by="cora", entrant="baselines")
        ),
        "rivals with one spec": team().score(1, 1).score(1, 1, by="tia", entrant="owls"),
        "a member who joined": member(team(), "join_team", "uma").freeze(
            1, by="uma", entrant="owls"
        ),
        "a name beyond ASCII": rivals().grant('zoë "z"', "submitter").score(1, 1, by='zoë "z"'),
        "a read that a revocation overtook": (
            Log().add("revoke", "cora", {"who": "sam"}).add("show", "sam")
        ),
        "an unknown read": Log().add("new_in_a_later_version", "sam"),
        "unknown keys in bodies": scored_as(Log(later=[1]), ONE | {"error": 0.1}, later={}),
        "a known score of minus zero": (
            Log().freeze(1).submit(1, 1, 0).freeze(2).submit(2, 1, -0.0, outcome="known")
        ),
        "a disqualification undone": disqualify(disqualify(rivals()), undo=True).score(1, 1),
        "a withheld score": Log().freeze(1).submit(1, 1, sealed=True),
        "private scores": private(Log(private_rows=1).score(1, 1), 1, 1),
        "a plan carried out": Log().freeze(1).freeze(2).plan(1, 2).submit(2, 1).submit(1, 2),
        "a plan abandoned": (
            Log().freeze(1).freeze(2).plan(1, 2).act("abandon_plan", {"plan": "p"}).score(3, 1)
        ),
        "inherited looks": inherited(successor(), 1, 1).score(2, 2),
        "labels after retirement": closed(Log()).add("retire", "cora").add("fetch_labels", "cora"),
        "a restore": Log().score(1, 1).restore(5).score(2, 2),
        "leaves of both versions": marked(Log().score(1, 1), 1).score(2, 2),
        "a refusal of a later change": marked(Log(), 1, "eve", version=1, outcome="refused"),
        "a later key that is null": Log().add("export", "sam", COUNTS | {"method": None}),
        "a later key in a later leaf": Log().add("export", "sam", WITH_METHOD, version=2),
        "numbers as RFC 8785 spells them": frozen_as('{"a":100000000000000000000,"b":1e-7,"é":0}'),
    }


def unlawful():
    """By check. In each, the last entry is the first to break a rule."""
    return {
        "form": {
            "a body with two scores": Log().add("show", "sam", '{"scores":1,"scores":2}'),
            "a body that is a list": Log().add("show", "sam", "[]"),
            "a leaf with another key": Log().add("show", "sam", approved=True),
            "a top-up without a number": Log().add("top_up", "cora", {"looks": "many"}),
            "a top-up of true": Log().add("top_up", "cora", {"looks": True}),
            "a day that there is not": Log().add("show", "sam", time="2030-02-30T12:00:00.000000Z"),
            "a known close": Log().add("close", "cora", outcome="known"),
            "a leaf of version 0": Log().add("show", "sam", version=0),
            "a leaf of version 2 with another key": Log().add("show", "sam", version=2, more=1),
            "a change that version 1 would overlook": marked(Log().score(1, 1), 1, version=1),
            "a key that version 1 would overlook": Log().add("export", "sam", WITH_METHOD),
            "a later key of another form": (
                Log().add("export", "sam", COUNTS | {"method": "2"}, version=2)
            ),
            "a mark without its counts": marked(Log().score(1, 1), 1, leak={}),
            "a grant without its members": Log().add(
                "grant", "cora", {"who": "eve", "role": "reviewer"}
            ),
            "a leaf of the year 0": Log().add("show", "sam", time="0000-01-01T12:00:00.000000Z"),
            "a role that there is not": Log().grant("eve", "auditor"),
            "a grant to a number": Log().grant(7, "submitter"),
            "members as one text": Log().grant("owls", "submitter", "tia"),
            "a deadline without a zone": reschedule(Log(), "2030-01-02T00:00:00"),
            "a deadline without a time": reschedule(Log(), "2030-01-02"),
            "a submit without scores": Log().freeze(1).act("submit", spec=spec(1), look=1),
            "a score of true": scored_as(Log(), ONE | {"value": True}),
            "a score past every double": scored_as(Log(), ONE | {"high": 10**400}),
            "a score without its interval": scored_as(Log(), {"value": 1}),
            "private scores that are none": (
                Log().score(1, 1).act("score_private", spec=spec(1), look=1)
            ),
        },
        "spec_hash": {
            "a pipeline with spaces": frozen_as('{"seed": 1}'),
            "a pipeline out of order": frozen_as('{"b":1,"a":1}'),
            "a pipeline with a key twice": frozen_as('{"a":1,"a":2}'),
        },
        "complete": {"a sealed top-up": top_up(Log(), sealed=True)},
        "role": {
            "a stranger's freeze": Log().freeze(1, by="eve"),
            "a stranger's read": Log().add("fetch_inputs", "eve"),
            "nobody's score": Log().freeze(1).submit(1, 1, by=None),
            "a reviewer's score": Log().grant("rex", "reviewer").freeze(1).submit(1, 1, by="rex"),
            "a reviewer's mark": marked(Log().grant("rex", "reviewer").score(1, 1), 1, "rex"),
            "a submitter's top-up": top_up(Log(), by="sam"),
            "a submitter's grant": Log().grant("eve", "custodian", by="sam"),
            "a score after a revocation": (
                Log().freeze(1).add("revoke", "cora", {"who": "sam"}).submit(1, 1)
            ),
            "a member who left": member(team(), "leave_team").freeze(1, by="tia", entrant="owls"),
            "a member who left while the team had no role": (
                team()
                .add("revoke", "cora", {"who": "owls"})
                .grant("owls", "submitter", [])
                .freeze(1, by="tia", entrant="owls")
            ),
            "a custodian after a transfer": closed(Log().add("transfer", "admin", {"to": "hal"})),
            "a budget of one's own on a shared set": Log().freeze(1, entrant="sam"),
            "a rival's budget": team().freeze(1, entrant="owls"),
            "nobody's budget in a successor": rivals(amends={}).freeze(1, entrant=None),
            "a custodian who competes": rivals().freeze(1, by="cora"),
            "a second budget through a team": (
                member(team().score(1, 1), "join_team", "sam").freeze(2, entrant="owls")
            ),
            "labels for a submitter": closed(Log())
            .add("retire", "cora")
            .add("fetch_labels", "sam"),
        },
        "frozen": {
            "a score without a freeze": Log().submit(1, 1),
            "a score on a refused freeze": (
                Log().act("freeze", spec=spec(1), outcome="refused").submit(1, 1)
            ),
            "a score on a rival's freeze": team().freeze(1, by="tia", entrant="owls").submit(1, 1),
            "a plan without a freeze": Log().plan(1),
        },
        "once": {
            "a second score": Log().score(1, 1).submit(1, 2),
            "a second score called known": Log().score(1, 1).submit(1, 1, outcome="known"),
            "a score called a replay": Log().freeze(1).submit(1, 1, outcome="replayed"),
            "a second freeze": Log().score(1, 1).freeze(1),
            "a second private score": private(private(Log().score(1, 1), 1, 1), 1, 1),
            "a second score in a successor": inherited(successor(), 1, 1).submit(1, 2),
        },
        "look": {
            "a look skipped": Log().score(1, 2),
            "a look used twice": Log().score(1, 1).score(2, 1),
            "a free look that nobody spent": Log().freeze(1).submit(1, 1, outcome="known"),
            "a new score called known": Log()
            .score(1, 1)
            .freeze(2)
            .submit(2, 1, 0.9, outcome="known"),
            "a score called a read": Log().freeze(1).submit(1, 1, action="check"),
        },
        "budget": {
            "a look too many": Log().score(1, 1).score(2, 2).score(3, 3),
            "a rival's top-up": top_up(rivals(looks=1).score(1, 1), entrant="tia").score(2, 2),
            "a look too many in a day": (
                Log(looks_per_day=1).score(1, 1).at("2030-01-01T23:59").score(2, 2)
            ),
            "a plan too large": Log(looks=1).freeze(1).freeze(2).plan(1, 2),
            "a reserved look": Log(looks=1).freeze(1).plan(1).score(2, 1),
            "a final too many": (
                rivals().score(1, 1).score(2, 2).act("pick", {"specs": [spec(1), spec(2)]})
            ),
        },
        "state": {
            "a score after closing": closed(Log().freeze(1)).submit(1, 1),
            "a freeze after closing": closed(Log()).freeze(1),
            "a score at the deadline": (
                Log(closes_at=DEADLINE).freeze(1).at("2030-01-02T00:00").submit(1, 1)
            ),
            "a freeze before the opening": Log(opens_at=DEADLINE).freeze(1),
            "a reopening": reschedule(closed(Log()), None),
            "a top-up after closing": top_up(closed(Log())),
            "a score after an amendment": Log().freeze(1).add("amend", "cora").submit(1, 1),
            "a score by the disqualified": disqualify(rivals().freeze(1)).submit(1, 1),
            "a reveal before closing": Log().add("reveal", "cora"),
            "labels before retirement": closed(Log()).add("fetch_labels", "cora"),
            "labels in an export before retirement": (
                closed(Log()).add("export", "cora", COUNTS | {"parts": 2})
            ),
            "a mark without a score": marked(Log().freeze(1), 1),
            "a second seal": Log().add("seal", "cora", {"looks": 99}),
            "an inheritance from nothing": Log().freeze(1, "inherit", by="cora"),
            "a late inheritance": successor().freeze(1).freeze(2, "inherit", by="cora"),
            "an epoch that goes back": Log().restore(5).restore(4),
        },
    }


def _in_epoch(epoch, log):
    log.epoch = epoch
    return log


def _with_note(note_for):
    document = Log().export()
    return document | {"checkpoint": note_for(document["checkpoint"].partition("\n\n")[0] + "\n")}


def files():
    """Whole files, and sets of them, with the check that must fail. None if they verify."""
    honest = Log().score(1, 1)
    first, seen = honest.receipt(), honest.checkpoint()
    second = honest.score(2, 2).receipt()
    earlier, export = honest.export(), honest.add("show", "sam").export()
    rewritten = Log().freeze(1).submit(1, 1, 0.9)
    better = rewritten.receipt()
    with_mark = marked(Log().score(1, 1), 1).receipt(2, 3, 4) | RECEIPT_2
    witness = Signer(3, "witness")
    return {
        "a receipt": (None, first),
        "a checkpoint": (None, seen),
        "an extract": (
            None,
            team().score(1, 1, by="tia", entrant="owls").score(1, 1).extract(0, 5, 6),
        ),
        "a cosignature": (None, _with_note(lambda text: VAULT.note(text) + witness.line(text))),
        "an extension line": (None, _with_note(lambda text: VAULT.note(text + "more\n"))),
        "one history": (None, second, export, first, seen, earlier),
        "two receipts": (None, first, second),
        "a receipt that a restore kept": (None, first, Log().score(1, 1).restore(2).export()),
        "another key under the vault's name": ("signature", Log().export(signer=Signer(2))),
        "a cosignature alone": ("signature", _with_note(witness.note)),
        "another vault's origin": (
            "signature",
            _with_note(lambda text: VAULT.note(text.replace(NAME, "other"))),
        ),
        "a size with a leading zero": (
            "signature",
            _with_note(lambda text: VAULT.note(text.replace("\n3\n", "\n03\n"))),
        ),
        "a leaf out of place": ("index", Log().add("show", "sam", index=7).export()),
        "an export that hides a sealed body": ("complete", Log().export(sealed=1)),
        "an epoch that no entry began": ("state", _in_epoch(9, Log().restore(2)).export()),
        "an extract over budget": (
            "budget",
            rivals(looks=1).score(1, 1).score(2, 2).extract(0, 2, 3, 4, 5),
        ),
        "an extract with an early freeze by the sealer": (
            "state",
            rivals(opens_at=DEADLINE).freeze(1, by="cora", entrant="baselines").extract(0, 2),
        ),
        "a seal without a name": ("form", Log(name=None).export()),
        "a seal without its private rows": ("form", Log(private_rows=None).export()),
        "a receipt with a later leak": (None, with_mark),
        "a later leak in a receipt of format 1": ("complete", with_mark | RECEIPT_1),
        "a later leak taken out": ("complete", with_mark | {"entries": with_mark["entries"][:3]}),
        "another spec's leak": (
            "complete",
            marked(Log().score(1, 1).score(2, 2), 2).receipt(2, 3, 6) | RECEIPT_2,
        ),
        "a receipt whose private score was refused": (
            "once",
            private(Log(private_rows=1).score(1, 1), 1, 1, outcome="refused").receipt(2, 3, 4),
        ),
        "a receipt with another spec's freeze": ("frozen", Log().freeze(2).submit(1, 1).receipt()),
        "a receipt frozen afterwards": ("complete", Log().submit(1, 1).freeze(1).receipt()),
        "a receipt for a refusal": (
            "complete",
            Log().freeze(1).submit(1, 1, outcome="refused").receipt(),
        ),
        "a receipt without its private score": (
            "complete",
            Log(private_rows=1).score(1, 1).receipt(),
        ),
        "a rewritten score": ("one_history", first, rewritten.export()),
        "a rewritten score and a checkpoint": ("one_history", seen, rewritten.export()),
        "two signed exports": ("one_history", export, rewritten.export()),
        "two receipts for one entry": ("one_history", first, better),
        "two receipts for one spec": (
            "one_history",
            first,
            Log().score(1, 1).submit(1, 2).receipt(2, 4),
        ),
        "receipts with different pasts": (
            "one_history",
            first,
            Log().freeze(1).submit(1, 1, 0.9).score(2, 2).receipt(),
        ),
        "a checkpoint that a receipt's nodes contradict": (
            "one_history",
            first,
            Log().freeze(2).checkpoint(),
        ),
        "a checkpoint that a receipt's nodes confirm": (None, first, Log().freeze(1).checkpoint()),
        "an export that ends too soon": ("one_history", second, Log().score(1, 1).export()),
        "another test set": ("one_history", first, Log("other").score(1, 1).export()),
        "a receipt that a restore lost": ("one_history", first, Log().restore(2).export()),
        "a restore without an entry": (
            "one_history",
            first,
            _in_epoch(2, Log().score(1, 1)).export(),
        ),
    }


def _edited(document, old, new):
    text = json.dumps(document, ensure_ascii=False)
    assert old in text
    return text.replace(old, new, 1)


def later_versions():
    """As `files`. What the vault signed needs an upgrade, and what was edited is still forged."""

    def later(version=99, **keys):
        return Log(looks=0).add("refund", "cora", {"looks": 1}, version=version, **keys)

    # Its score is over budget to a verifier that skips the refund.
    export, receipt = later(region="eu").score(1, 1).export(), Log().score(1, 1).receipt()
    additions = {"format": "holdout-receipt/99", "runs": [{"by": [1]}], "parts": [{"url": 1}]}
    laid_out_anew = additions | {
        "checkpoint": receipt["checkpoint"],
        "entries": [entry | {"run": {"seconds": 3}} for entry in receipt["entries"]],
    }
    in_later_leaf = Log().freeze(1).submit(1, 1, version=99, runner="r").receipt()
    note = VAULT.note(f"{NAME}/log/1/shard-2\n3\nroot\nversion 2\n")
    over_budget = Log(looks=0).score(1, 1)
    return {
        "a leaf with another key": ("upgrade", export),
        "a leaf with the same keys": ("upgrade", later().score(1, 1).export()),
        "an unknown change in a known version": ("upgrade", later(2).score(1, 1).export()),
        "a known change in a higher version": ("upgrade", top_up(Log(), version=2).export()),
        "a sealed body in a later leaf": ("upgrade", later(sealed=True).export()),
        "a later leaf in an extract": ("upgrade", later().extract(0, 2)),
        "a later leaf in a receipt": ("upgrade", in_later_leaf),
        "a later leaf and unknown parts": ("upgrade", export | {"parts": [{"name": "bundle"}]}),
        "a later format": ("upgrade", laid_out_anew),
        "a new kind of file": ("upgrade", receipt | {"format": "holdout-novelty/1"}),
        "a later checkpoint": ("upgrade", note),
        "a later checkpoint in a file": ("upgrade", receipt | {"checkpoint": note}),
        "a later file beside a good one": ("upgrade", receipt, laid_out_anew),
        "a later file beside a forged one": ("root", export, _edited(receipt, "sam", "eve")),
        "a leaf's version raised in an export": (
            "root",
            _edited(Log().export(), r"1,\"index\":1", r"99,\"index\":1"),
        ),
        "a leaf's version raised in a receipt": ("root", _edited(receipt, ":1,", ":99,")),
        "a leaf's version lowered": ("root", _edited(later().export(), ":99,", ":1,")),
        "an edited body in a later leaf": ("commitment", _edited(in_later_leaf, "0.5", "0.9")),
        "an edited score after a later leaf": ("commitment", _edited(export, "0.5", "0.9")),
        "an edited score in a later format": ("commitment", _edited(laid_out_anew, "0.5", "0.9")),
        "an edited leaf in a later format": ("root", _edited(laid_out_anew, "sam", "eve")),
        "a later format under another key": (
            "signature",
            Log().export(signer=Signer(2)) | {"format": "holdout-export/2"},
        ),
        "a later format without proofs": ("form", {"format": "holdout-export/2"}),
        "a later leaf without a format": ("form", export | {"format": "export"}),
        "a version added to a checkpoint": (
            "signature",
            Log().checkpoint().replace("\n\n", "\nversion 2\n\n"),
        ),
        "a breach before a later leaf": (
            "budget",
            over_budget.add("refund", "cora", version=99).export(),
        ),
    }
