"""Offline verification, and the account of what it proved."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from holdout._client.errors import HoldoutError, InvalidFile, VerificationFailed
from holdout._client.files import StrPath, local_path
from holdout._client.replies import Json
from holdout._proofs.pins import pinned_keys, read_key
from holdout._proofs.summary import summary
from holdout.protocol.actions import SCORINGS, Action, Outcome
from holdout.protocol.checkpoints import VerifierKey, open_note
from holdout.protocol.evidence.bodies import are_texts
from holdout.protocol.evidence.files import Proved, Wanted
from holdout.protocol.evidence.histories import check_one_history, explain_restore
from holdout.protocol.evidence.opening import checkpoint_at, verify_path
from holdout.protocol.evidence.reading import Format
from holdout.protocol.evidence.reports import ExportNeeded, check_report
from holdout.protocol.faults import Fault, UpgradeNeeded
from holdout.protocol.options import Option
from holdout.protocol.wording import printable

# A file's verdict by its error's code, from the worst down. Any other leaves it unchecked.
_VERDICTS = {VerificationFailed.code: "failed", UpgradeNeeded.code: "upgrade"}


@dataclass(frozen=True)
class Verification:
    """What `verify` proved. Print it, or read `raw`, which has an item in `files` for each file."""

    raw: Json

    def __str__(self) -> str:
        return "\n".join(summary(self.raw))


def verify(*files: StrPath, key: StrPath | None = None) -> Verification:
    """Check receipts, exports, reports and checkpoints offline, and that they tell one history.

    `key` is the vault's public key, or a file that holds it. By default it is the one that was
    pinned at login; it is never taken from the files.

    Raises `VerificationFailed` if anything does not hold. Where nothing fails but a file cannot be
    checked, the error is a `HoldoutError` with the code `upgrade_needed` for a later version's
    file, or `export_needed` for a report without a later export. Each error's `document["files"]`
    has each file's own `verdict`: verified, failed, upgrade or unchecked.
    """
    if not files:
        raise HoldoutError("Give a receipt, an export, a report or a checkpoint to verify.")
    keys = _trusted(key)
    paths = {os.fspath(file): local_path(file) for file in files}
    proved, errors = _verify_each(paths, keys)
    reports = {name: proved.pop(name) for name in list(proved) if proved[name].digests}
    facts = {name: _facts(name, proved[name]) for name in proved}
    for name, report in reports.items():
        with _keeping(errors, name):
            facts[name] = _report_facts(name, report, proved)
    is_one_history = len(proved) == 1
    if len(proved) > 1:
        with _keeping(errors, None):
            is_one_history = check_one_history(proved)

    signed = next(iter(proved.values()), None)
    raw = {
        "verified": not errors,
        "key": signed and str(open_note(signed.checkpoint.note, keys)[1]),
        "one_history": is_one_history and not errors,
        "files": [facts.get(name) or _verdict(name, errors[name]) for name in paths],
    }
    if not errors:
        return Verification(raw)
    # A fault decides the error's class, so that no file beside it can soften the answer.
    worst, *others = sorted(errors.values(), key=_mildness)
    told = "\n".join([*(printable(str(error)) for error in (worst, *others)), *summary(raw)])
    raise type(worst)(told, worst.document | raw | {"detail": told})


def _verify_each(
    paths: dict[str, Path], keys: Collection[VerifierKey]
) -> tuple[dict[str, Proved], dict[str | None, HoldoutError]]:
    sizes: set[int] = set()
    for path in paths.values() if len(paths) > 1 else ():
        with suppress(OSError, Fault, UpgradeNeeded):  # It comes up again below.
            sizes.add(checkpoint_at(path, keys).size)
    proved: dict[str, Proved] = {}
    errors: dict[str | None, HoldoutError] = {}
    for name, path in paths.items():
        with _keeping(errors, name):
            proved[name] = verify_path(path, keys, Wanted(sizes))
    return proved, errors


@contextmanager
def _keeping(errors: dict[str | None, HoldoutError], name: str | None) -> Iterator[None]:
    """Keeps what goes wrong with one file, or with all together, and goes on."""
    try:
        with reading(name):
            yield
    except HoldoutError as error:
        errors[name] = error


def _mildness(error: HoldoutError) -> int:
    return [*_VERDICTS, error.code].index(error.code)


def _verdict(name: str, error: HoldoutError) -> Json:
    return error.document | {"file": name, "verdict": _VERDICTS.get(error.code, "unchecked")}


def _trusted(key: StrPath | None) -> Collection[VerifierKey]:
    if keys := pinned_keys() if key is None else [read_key(key)]:
        return keys
    told = "No vault's key is pinned here. Get it from someone you trust, and not with the file."
    way_on = Option("key", None, "as `holdout key` prints it for anyone who can log in")
    raise HoldoutError(told, {"code": "error", "detail": told, "options": [asdict(way_on)]})


@contextmanager
def reading(name: str | None) -> Iterator[None]:
    """Turns what goes wrong with the file of that name into the client's errors."""
    try:
        yield
    except OSError as error:
        raise InvalidFile(f"Cannot read {name}: {error.strerror}.") from None
    except Fault as fault:
        told = f"{name or 'These files'}: {fault}"
        raise VerificationFailed(told, fault.members, file=name) from None
    except UpgradeNeeded as reason:
        told = f"{name}: {reason}"
        raise HoldoutError(told, {"code": UpgradeNeeded.code, "detail": told}) from None
    except ExportNeeded as reason:
        told = (
            f"{name}: a report, not checked: {reason} An export that was made after the report "
            "shows whether the vault wrote it."
        )
        raise HoldoutError(told, {"code": "export_needed", "detail": told}) from None


def _facts(name: str, proved: Proved) -> Json:
    checkpoint, state = proved.checkpoint, proved.state
    facts: Json = {
        "file": name,
        "verdict": "verified",
        "kind": proved.format.name.lower() if proved.format else "checkpoint",
        "log": checkpoint.log,
        "epoch": checkpoint.epoch,
        "size": checkpoint.size,
    }
    if state is None or proved.last is None:
        return facts
    facts |= {
        "test_set": state.seal["name"],
        "hidden_inputs": bool(state.seal.get("hidden_inputs")),
        "erased_looks": looks if type(looks := state.seal.get("erased_looks")) is int else 0,
        "until": proved.last[0].time,
        "entries": proved.entries,
        "sealed": proved.sealed,
        "sealed_scores": proved.sealed_scores,
    }
    if proved.format is Format.RECEIPT:
        return facts | _submission(proved)
    if proved.format is Format.VERDICT:
        return facts | _gate(proved)
    ledgers, counts = state.ledgers.values(), state.counts
    return facts | {
        "specs": sum(len(ledger.specs) for ledger in ledgers),
        "scored": sum(counts[action] for action in SCORINGS),
        "declared": counts[Action.SUBMIT] + state.run[None],
        "run": state.run[False],
        "fitted_and_run": state.run[True],
        "failed_jobs": sum(ledger.failed_jobs for ledger in ledgers),
        "inherited": counts[Action.RESCORE],
        "looks": sum(len(ledger.looks) for ledger in ledgers),
        "verdicts": counts[Action.GATE],
        "top_ups": counts[Action.TOP_UP],
        "refusals": counts[Outcome.REFUSED],
        "restores": [explain_restore(leaf) for leaf, _ in state.restores],
        "parts": proved.parts,
        "erased": _erasure(proved),
        "leaks": [
            {"entrant": entrant, "spec": spec, **leak}
            for (entrant, spec), leak in proved.leaks.items()
        ],
    }


def _erasure(export: Proved) -> Json | None:
    if export.erasure is None:
        return None
    (leaf, body), restated = export.erasure, export.remains.count
    return {"at": leaf.time, "by": leaf.actor, "reason": body["reason"], "restated": restated}


def _report_facts(name: str, report: Proved, files: dict[str, Proved]) -> Json:
    export, entry = check_report(report, files)
    return _facts(name, report) | {
        "kind": "report",
        "test_set": _facts(export, files[export])["test_set"],
        "logged_in": export,
        "entry": entry.number,
        "written_at": entry.time,
        "written_for": entry.actor,
    }


def _submission(receipt: Proved) -> Json:
    (frozen, declared), (scored, body), *private = receipt.first[1:]
    return {
        "spec": scored.spec,
        "name": (declared or {}).get("name"),
        "entrant": scored.entrant,
        "look": scored.look,
        "frozen_at": frozen.time,
        "frozen_by": frozen.actor,
        "scored_at": scored.time,
        "scored_by": scored.actor,
        "inherited": scored.action == Action.RESCORE,
        "ran": receipt.ran,
        "by_custodian": (body or {}).get("by_custodian"),
        "leak": receipt.leaks.get((scored.entrant, scored.spec)),
        "scores": (body or {}).get("scores"),
        "private_scores": next((half["private_scores"] for _, half in private if half), None),
        "failed": _failed(body),
        "private_failed": [name for _, half in private for name in _failed(half)],
    }


def _gate(receipt: Proved) -> Json:
    (judged, body), by_action = receipt.first[-1], {one[0].action: one for one in receipt.first}
    assert body
    rule, terms = by_action[Action.SET_GATE]
    steps = (Action.QUEUE_JOB, *SCORINGS)
    began = next(leaf for leaf, _ in receipt.first if leaf.action in steps)
    return {
        "spec": judged.spec,
        "gate": body["verdict"],  # `verdict` is the file's
        "baseline": body["baseline"],
        "candidates": body["candidates"],
        "rule": terms,
        "rule_set_at": rule.time,
        "rule_set_by": rule.actor,
        "look_began_at": None if began.spec == body["baseline"] else began.time,
    }


def _failed(body: Json | None) -> list[str]:
    """The metrics that could not be computed."""
    names = (body or {}).get("failed")
    return list(names) if are_texts(names) and names else []
