"""Correctly signed histories that end in an erasure, in the forms of histories.py."""

import json
from hashlib import sha256

from tests.proofs.forger import Log, compact


class Erased(Log):
    """Spec 1 is scored at look 1, and cora has added a look with a reason."""

    def __init__(self, **rules):
        super().__init__(description="Åda", **rules)
        self.score(1, 1).add("top_up", "cora", {"looks": 1, "reason": "for Åda"})

    def restate(self, index, **changes):
        entry = self.entries[index]
        body = json.loads(entry["body"])
        kept = {key: body[key] for key in body if key not in ("description", "reason")}
        remains = json.dumps(kept | {"note": "ü"} | changes, ensure_ascii=False)
        self.entries[index] = {**entry, "salt": None, "body": None, "remains": remains}
        return self

    def erase(self, by="cora", looks=1, broken=None, **seal):
        for index, entry in enumerate(self.entries):
            if "pipeline" in entry:
                self.entries[index] = {"leaf": entry["leaf"], "salt": None, "body": None}
            elif index in (0, 4) and entry["body"]:
                self.restate(index, **({} if index else seal))
        texts = [
            (at, one["remains"].encode()) for at, one in enumerate(self.entries) if "remains" in one
        ]
        digest = sha256(b"".join(b"%d %d %b" % (at, len(text), text) for at, text in texts))
        body = {"reason": "r", "looks": looks, "remains": digest.hexdigest(), "broken": broken}
        return self.add("erase", by, body, version=2)

    def export(self, **stated):
        sealed = sum(one["body"] is None and "remains" not in one for one in self.entries)
        is_erased = any('"erase"' in entry["leaf"] for entry in self.entries)
        file = super().export(sealed=sealed, **stated)
        return file | {"format": "holdout-erased/1"} if is_erased else file


def lawful():
    return {
        "an erased set": Erased().erase(),
        "a reviewer joins an erased set": Erased().erase().grant("rita", "reviewer"),
    }


def unlawful():
    return {
        "role": {"a submitter erases": Erased().erase(by="sam")},
        "look": {"an erasure that omits a look": Erased().erase(looks=0)},
        "state": {
            "an erasure of a broken log": Erased().erase(broken=3),
            "a freeze after the erasure": Erased().erase().freeze(2),
            "a second erasure": Erased().erase().erase(),
        },
    }


def _with_receipt(**seal):
    log = Erased()
    return log.receipt(2, 3), log.erase(**seal).export()


def files():
    edited = Erased().erase().export()
    seal = edited["entries"][0]
    seal["remains"] = compact(json.loads(seal["remains"]) | {"looks": 9})
    overspent = Erased().score(2, 2).score(3, 3).score(4, 4).erase(looks=4)
    return {
        "a receipt from before the erasure": (None, *_with_receipt()),
        "an erasure that misstates the seal": ("one_history", *_with_receipt(finals=9)),
        "remains that were edited": ("commitment", edited),
        "remains without an erasure": ("commitment", Erased().restate(0).export()),
        "a restated grant": ("form", Erased().restate(1).erase().export()),
        "an overspent set, erased": ("budget", overspent.export()),
        "an erased set in the plain format": (
            "form",
            Erased().erase().export() | {"format": "holdout-export/1"},
        ),
    }
