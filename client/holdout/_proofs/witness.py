"""The client as a witness: it keeps each set's last checkpoint, and holds the vault to it.

A set has a folder of checkpoints. A new one is checked against all that are there, and takes the
place of those that it extends. Processes that race leave several, which the next check joins.
"""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import quote

from holdout._client.errors import HoldoutError, NotFound, VerificationFailed
from holdout._client.http import Connection
from holdout._client.replies import Json, Note
from holdout._client.requests import path_of
from holdout._client.results import Receipt, Result, with_notes
from holdout._proofs import memory
from holdout._proofs.pins import checkpoints_of, trusted_key
from holdout.protocol import merkle
from holdout.protocol.actions import Action
from holdout.protocol.checkpoints import Checkpoint
from holdout.protocol.codes import Code
from holdout.protocol.encodings import from_base64
from holdout.protocol.evidence.entries import check_inclusion, open_entry
from holdout.protocol.evidence.erasure import freed_name
from holdout.protocol.evidence.files import Proved, Wanted, verify_file
from holdout.protocol.evidence.histories import explain_restore
from holdout.protocol.evidence.reading import Format
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.leaves import Leaf, read_leaf


def witnessed(connection: Connection, name: str, reply: Json) -> Result:
    """A submission's result with its receipt, once both are shown to fit the log seen so far.

    The look is spent by now, so the result comes out whatever happens: if need be, on the error.
    """
    raw = {key: value for key, value in reply.items() if key != "receipt"}
    result = Result._parse(raw)
    try:
        shown = reply.get("receipt") or fetch_receipt(connection, name, result.spec, result.entrant)
        result = replace(result, receipt=Receipt(shown))
        notes = Witness(connection, name).see_receipt(shown, raw)
    except HoldoutError as error:
        if isinstance(error, VerificationFailed) or error.code == Code.DAMAGED:
            raise VerificationFailed(
                f"{error}\nThe vault's answer was: {result}",
                {
                    key: error.document[key]
                    for key in error.document.keys() & {"check", "entry", "cause"}
                },
                result=raw,
                receipt=result.receipt and result.receipt.raw,
            ) from None
        if error.code == UpgradeNeeded.code:
            notes = [Note(UpgradeNeeded.code, str(error))]
        else:
            notes = [Note("unwitnessed", f"The log could not be checked this time. {error}")]
    return with_notes(result, notes)


def fetch_receipt(connection: Connection, name: str, spec: str, entrant: str | None) -> Json:
    return connection.get(path_of("test-sets", name, "receipts", spec), entrant=entrant)


class Witness:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self.key = trusted_key(connection)
        # By name, so that another log under that name is noticed. Names differ by case too.
        digest = hashlib.sha256(name.encode()).hexdigest()
        self._folder = f"{checkpoints_of(self.key)}/{quote(name, safe='')}-{digest[:8]}"

    def see_receipt(self, receipt: Json, result: Json | None = None) -> list[Note]:
        with self._translating_faults():
            proved = self._verify(receipt)
            assert proved.state
            if proved.format is not Format.RECEIPT or proved.state.seal["name"] != self._name:
                raise Fault(Check.ONE_HISTORY, "the receipt is not one of this test set.")
            if result is not None and not _matches_result(proved, result):
                raise Fault(
                    Check.COMMITMENT, "the result is not the one in the log.", cause="other_result"
                )
            return self._see(proved.checkpoint, self._kept())

    def see_verdict(self, verdict: Json) -> list[Note]:
        """Check that a verdict is the logged one, before anything is shipped on it."""
        with self._translating_faults():
            proved = self._verify(verdict["receipt"])
            assert proved.state
            if proved.format is not Format.VERDICT or proved.state.seal["name"] != self._name:
                raise Fault(Check.ONE_HISTORY, "the receipt is no verdict of this test set.")
            leaf, body = proved.first[-1]
            if not body or (leaf.spec, body["verdict"]) != (verdict["spec"], verdict["verdict"]):
                why = "the verdict is not the one in the log."
                raise Fault(Check.COMMITMENT, why, cause="other_result")
            return self._see(proved.checkpoint, self._kept())

    def see_log(self, earlier: Iterable[Checkpoint] = ()) -> list[Note]:
        """Check the log as it is now against the kept checkpoints, and any `earlier` ones."""
        with self._translating_faults():
            known = [*self._kept(), *earlier]
            note = self._connection.download(self._path("checkpoint")).decode(errors="replace")
            return self._see(Checkpoint.open(note, [self.key]), known)

    def _verify(self, receipt: Json) -> Proved:
        try:
            return verify_file(io.BytesIO(json.dumps(receipt).encode()), [self.key], Wanted())
        except UpgradeNeeded:
            # A later version is no cover for a rewritten log.
            new = Checkpoint.open(receipt["checkpoint"], [self.key])
            self._require_no_fork(self._kept(), new)
            raise

    def _kept(self) -> list[Checkpoint]:
        return [Checkpoint.open(note, [self.key]) for note in memory.recall(self._folder).values()]

    def _see(self, new: Checkpoint, known: list[Checkpoint]) -> list[Note]:
        reused = [
            self._follow_erased([old for old in known if old.log == log])
            for log in {old.log for old in known} - {new.log}
        ]
        known = [old for old in known if old.log == new.log]
        notes: list[Note] = []
        if before_restore := [old for old in known if old.epoch < new.epoch]:
            latest, restores = self._restores()
            self._require_one_history(new, latest)
            for old in before_restore:
                notes = self._across_restore(old, latest, restores) or notes
            new = latest
        self._require_no_fork(known, new)

        latest = max([*known, new], key=_position)
        # Larger ones were each checked against `new` alone, and may yet contradict each other.
        superseded = [old for old in known if _position(old) < _position(new)]
        if latest is new or superseded:
            memory.remember(self._folder, _file_name(new), new.note)
        for old in superseded:
            memory.forget(self._folder, _file_name(old))
        return [*reused, *notes]

    def _follow_erased(self, known: list[Checkpoint]) -> Note:
        """Accept another log under this name only if its own shows an erasure before any look."""
        kept_as = Witness(self._connection, freed_name(self._name, known[0].log))
        try:
            export = io.BytesIO(self._connection.download(kept_as._path("export")))
            proved = verify_file(export, [self.key], Wanted())
        except NotFound:
            proved = None
        if not (proved and proved.erasure and proved.checkpoint.log == known[0].log):
            raise Fault(
                Check.ONE_HISTORY,
                "a checkpoint that was kept or given is of another test set's log.",
                cause="other_log",
            )
        if proved.erasure[1]["looks"]:
            why = "an earlier set of this name was scored, and should have kept it."
            raise Fault(Check.ONE_HISTORY, why, cause="other_log")
        kept_as._see(proved.checkpoint, known)
        for old in known:
            memory.forget(self._folder, _file_name(old))
        told = f"An earlier {self._name} was erased before any look. Its log is {kept_as._name}."
        return Note("name_reused", told)

    def _require_no_fork(self, known: list[Checkpoint], new: Checkpoint) -> None:
        for old in known:
            if old.epoch >= new.epoch:
                self._require_one_history(old, new)

    def _across_restore(
        self, old: Checkpoint, new: Checkpoint, restores: list[tuple[Leaf, int]]
    ) -> list[Note]:
        restore = next((leaf for leaf, epoch in restores if epoch > old.epoch), None)
        if restore is None:
            raise Fault(Check.ONE_HISTORY, "it has begun a new epoch, but logs no restore.")
        if old.size <= restore.number:
            self._require_one_history(replace(old, epoch=new.epoch), new)
            return []
        # It is the only proof that the lost entries ever existed.
        memory.remember(f"{self._folder}-before-restore", _file_name(old), old.note)
        seen = f"This client had seen {old.size:,} entries of {self._name}."
        return [Note("restored", f"{explain_restore(restore)} {seen}")]

    def _restores(self) -> tuple[Checkpoint, list[tuple[Leaf, int]]]:
        reply = self._connection.get(self._path("proofs", "restores"))
        latest, restores = Checkpoint.open(reply["checkpoint"], [self.key]), []
        for record in reply["entries"]:
            check_inclusion(record, read_leaf(record["leaf"]).number, latest)
            leaf, body = open_entry(record, 0)
            if leaf.action == Action.RESTORE and body:
                restores.append((leaf, int(body["epoch"])))
        return latest, restores

    def _require_one_history(self, one: Checkpoint, other: Checkpoint) -> None:
        if (one.log, one.epoch) != (other.log, other.epoch):
            raise Fault(
                Check.ONE_HISTORY, "it has gone back to before a restore.", cause="restore_undone"
            )
        old, new = sorted((one, other), key=_position)
        proof = self._proof(old.size, new.size) if old.size < new.size else []
        if not merkle.is_consistent(old.size, old.root, new.size, new.root, proof):
            raise Fault(
                Check.ONE_HISTORY,
                f"the vault has signed logs of {one.size:,} and of {other.size:,} entries, and "
                "cannot show that one grew from the other: it was rewritten or rolled back.",
                cause="rewritten",
            )

    def _proof(self, old: int, new: int) -> list[bytes]:
        try:
            reply = self._connection.get(self._path("proofs", "consistency"), old=old, new=new)
        except HoldoutError as error:
            if error.code in (Code.CONFLICT, Code.DAMAGED):  # It has not that many entries.
                return []
            raise
        return [from_base64(node) for node in reply["proof"]]

    def _path(self, *parts: str) -> str:
        return path_of("test-sets", self._name, *parts)

    @contextmanager
    def _translating_faults(self) -> Iterator[None]:
        try:
            try:
                yield
            except (KeyError, TypeError, ValueError):
                raise Fault(Check.FORM, "the vault's proof is malformed.") from None
        except UpgradeNeeded as reason:
            told = f"The log of {self._name} was not checked: {reason}"
            raise HoldoutError(told, {"code": UpgradeNeeded.code, "detail": told}) from None
        except Fault as fault:
            raise VerificationFailed(
                f"The log of {self._name} cannot be trusted: {fault} Tell its custodian, and keep "
                f"your receipts and the checkpoints in {memory.place(self._folder)}: they are "
                "signed evidence. To accept the log as it is now, move that folder away.",
                fault.members,
            ) from None


def _position(checkpoint: Checkpoint) -> tuple[int, int]:
    return checkpoint.epoch, checkpoint.size


def _file_name(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.epoch}-{checkpoint.size}-{checkpoint.root.hex()[:16]}.txt"


def _matches_result(receipt: Proved, result: Json) -> bool:
    (leaf, body), *private = receipt.first[2:]
    logged = (body or {}) | next((body or {} for _, body in private), {})
    if (leaf.spec, leaf.entrant, leaf.look) != (result["spec"], result["entrant"], result["look"]):
        return False
    # A score may be released between the two, so the receipt can show more than the result.
    return all(result.get(key) in (None, logged.get(key)) for key in ("scores", "private_scores"))
