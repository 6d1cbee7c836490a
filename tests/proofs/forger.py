"""A dishonest vault: it signs any history, written straight from docs/reference/formats.md."""

import json
from base64 import b64encode
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

NAME = "holdout-forger"
NOON = "2030-01-01T12:00:00.000000Z"


def base64(data):
    return b64encode(data).decode()


class Signer:
    def __init__(self, seed, name=NAME):
        self.name, self._private = name, Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)
        public = b"\x01" + self._private.public_key().public_bytes_raw()
        self._id = sha256(f"{name}\n".encode() + public).digest()[:4]
        self.key = f"{name}+{self._id.hex()}+{base64(public)}"

    def line(self, text):
        return f"— {self.name} {base64(self._id + self._private.sign(text.encode()))}\n"

    def note(self, text):
        return f"{text}\n{self.line(text)}"


VAULT = Signer(1)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def pipeline(seed):
    return compact({"seed": seed})


def spec(seed):
    return "sha256:" + sha256(pipeline(seed).encode()).hexdigest()


def _split(leaves):
    return 1 << (len(leaves) - 1).bit_length() - 1


def root(leaves):
    if len(leaves) == 1:
        return sha256(b"\x00" + leaves[0]).digest()
    at = _split(leaves)
    return sha256(b"\x01" + root(leaves[:at]) + root(leaves[at:])).digest()


def path(index, leaves):
    if len(leaves) == 1:
        return []
    at = _split(leaves)
    if index < at:
        return [*path(index, leaves[:at]), root(leaves[at:])]
    return [*path(index - at, leaves[at:]), root(leaves[:at])]


class Log:
    """Sealed by cora, who makes sam a submitter. Each step returns the log, to chain them."""

    def __init__(self, log_id="log", **rules):
        self.id, self.epoch, self.time, self.entries = log_id, 1, NOON, []
        self._is_competition = rules.get("competition", False)
        unset = dict.fromkeys(("looks_per_day", "finals", "opens_at", "closes_at", "amends"))
        seal = {"name": "forged", "competition": False, "looks": 2, "private_rows": 0}
        version = 2 if rules.get("hidden_inputs") else 1
        self.add("seal", "cora", seal | unset | rules, version=version).grant("sam", "submitter")

    def add(self, action, actor, body=None, *, outcome="ok", sealed=False, pipeline=None, **named):
        """`body` is an object or its text. `named` are the leaf's other fields."""
        text = body if isinstance(body, str) else compact(body or {})
        salt = sha256(b"%d" % len(self.entries)).digest()[:16]
        leaf = {"version": 1, "index": len(self.entries), "time": self.time, "action": action}
        leaf |= {"outcome": outcome, "actor": actor}
        leaf |= dict.fromkeys(("token", "issuer", "entrant", "spec", "look")) | named
        leaf["commitment"] = sha256(salt + text.encode()).hexdigest()
        entry = {"leaf": compact(leaf), "salt": None, "body": None}
        if not sealed:
            entry |= {"salt": salt.hex(), "body": text} | (
                {"pipeline": pipeline} if pipeline else {}
            )
        self.entries.append(entry)
        return self

    def at(self, time):
        self.time = f"{time}:00.000000Z"
        return self

    def grant(self, who, role, members=None, by="cora"):
        return self.add("grant", by, {"who": who, "role": role, "members": members})

    def act(self, action, body=None, by="sam", **named):
        """As an entrant."""
        entrant = by if self._is_competition else "everyone"
        return self.add(action, by, body, **({"entrant": entrant} | named))

    def freeze(self, seed, action="freeze", **named):
        return self.act(action, {"name": None}, spec=spec(seed), pipeline=pipeline(seed), **named)

    def submit(self, seed, look, value=0.5, action="submit", **named):
        scores = {"accuracy": {"value": value, "low": 0, "high": 1}}
        body = {"scores": scores, "predictions_fingerprint": f"{look}", "by_custodian": False}
        return self.act(action, body, spec=spec(seed), look=look, **named)

    def score(self, seed, look, **named):
        return self.freeze(seed, **named).submit(seed, look, **named)

    def plan(self, *seeds):
        return self.act("plan", {"plan": "p", "specs": list(map(spec, seeds))})

    def restore(self, epoch):
        self.epoch = epoch
        return self.add("restore", None, {"epoch": epoch, "backup_time": None})

    def leaves(self):
        return [entry["leaf"].encode() for entry in self.entries]

    def checkpoint(self, signer=VAULT):
        leaves = self.leaves()
        return signer.note(
            f"{NAME}/{self.id}/{self.epoch}\n{len(leaves)}\n{base64(root(leaves))}\n"
        )

    def export(self, by="cora", signer=VAULT, **stated):
        sealed = sum(entry["body"] is None for entry in self.entries)
        counts = {"entries": len(self.entries) + 1, "sealed": sealed, "parts": 0}
        self.add("export", by, counts | stated)
        checkpoint = self.checkpoint(signer)
        return {"format": "holdout-export/1", "checkpoint": checkpoint, "entries": [*self.entries]}

    def extract(self, *indexes):
        self.act("export", {"entries": len(indexes) + 1, "sealed": 0, "parts": 0})
        return self._proved("holdout-extract/1", [*indexes, len(self.entries) - 1])

    def receipt(self, *indexes):
        """Of the seal and these entries: by default, the last two."""
        last = len(self.entries) - 1
        return self._proved("holdout-receipt/1", [0, *(indexes or (last - 1, last))])

    def _proved(self, form, indexes):
        entries = [
            self.entries[index] | {"proof": list(map(base64, path(index, self.leaves())))}
            for index in indexes
        ]
        return {"format": form, "checkpoint": self.checkpoint(), "entries": entries}
