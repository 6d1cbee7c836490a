"""Offline verification, and the account of what it proved."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from holdout._client.errors import HoldoutError, InvalidFile, VerificationFailed
from holdout._client.files import StrPath, local_path
from holdout._client.replies import Json, parse_scores
from holdout._proofs.pins import pinned_keys, read_key
from holdout.protocol.actions import EVERYONE, Action, Outcome
from holdout.protocol.checkpoints import Checkpoint, VerifierKey, open_note
from holdout.protocol.evidence.bodies import are_texts
from holdout.protocol.evidence.files import Proved, Wanted
from holdout.protocol.evidence.histories import check_one_history, explain_restore
from holdout.protocol.evidence.opening import checkpoint_at, verify_path
from holdout.protocol.evidence.reading import Format
from holdout.protocol.evidence.reports import ExportNeeded, check_report
from holdout.protocol.faults import Fault
from holdout.protocol.leaks import leak_sentence
from holdout.protocol.specs import short
from holdout.protocol.wording import printable

_KINDS = {Format.RECEIPT: "receipt", Format.EXPORT: "export", Format.EXTRACT: "extract"}


@dataclass(frozen=True)
class Verification:
    """What `verify` proved. Print it, or read `raw`, which has an item in `files` for each file."""

    raw: Json

    def __str__(self) -> str:
        return "\n".join(_summary(self.raw))


def verify(*files: StrPath, key: StrPath | None = None) -> Verification:
    """Check receipts, exports, reports and checkpoints offline, and that they tell one history.

    `key` is the vault's public key, or a file that holds it. By default it is the one that was
    pinned at login; it is never taken from the files.

    Raises `VerificationFailed` if anything does not hold. A report needs an export that was made
    after it: without one the error is a `HoldoutError` with the code `export_needed`. Either
    error's `document["files"]` has each file's own `verdict`: verified, failed or unchecked.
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
    worst, *others = sorted(errors.values(), key=lambda e: not isinstance(e, VerificationFailed))
    told = "\n".join([*(printable(str(error)) for error in (worst, *others)), *_summary(raw)])
    raise type(worst)(told, worst.document | raw | {"detail": told})


def _verify_each(
    paths: dict[str, Path], keys: Collection[VerifierKey]
) -> tuple[dict[str, Proved], dict[str | None, HoldoutError]]:
    sizes: set[int] = set()
    for path in paths.values() if len(paths) > 1 else ():
        with suppress(OSError, Fault):  # It comes up again below.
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


def _verdict(name: str, error: HoldoutError) -> Json:
    verdict = "failed" if isinstance(error, VerificationFailed) else "unchecked"
    return error.document | {"file": name, "verdict": verdict}


def _trusted(key: StrPath | None) -> Collection[VerifierKey]:
    if keys := pinned_keys() if key is None else [read_key(key)]:
        return keys
    raise HoldoutError(
        "No vault's key is pinned here. Give it with --key: `holdout key` prints it for anyone "
        "who can log in. Get it from someone whom you trust, and not along with the file."
    )


def checkpoint_in(file: StrPath, key: VerifierKey) -> Checkpoint:
    """Return the checkpoint of a receipt, an export or a checkpoint file, signed by `key`."""
    with reading(os.fspath(file)):
        return checkpoint_at(local_path(file), [key])


@contextmanager
def reading(name: str | None) -> Iterator[None]:
    """Turns what goes wrong with the file of that name into the client's errors."""
    try:
        yield
    except OSError as error:
        raise InvalidFile(f"Cannot read {name}: {error.strerror}.") from None
    except Fault as fault:
        failure = VerificationFailed(f"{name or 'These files'}: {fault}")
        failure.document |= {"file": name, "check": fault.check.value, "entry": fault.entry}
        raise failure from None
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
        "kind": _KINDS[proved.format] if proved.format else "checkpoint",
        "log": checkpoint.log,
        "epoch": checkpoint.epoch,
        "size": checkpoint.size,
    }
    if state is None or proved.last is None:
        return facts
    facts |= {
        "test_set": (proved.first[0][1] or {})["name"],
        "until": proved.last[0].time,
        "entries": proved.entries,
        "sealed": proved.sealed,
        "sealed_scores": proved.sealed_scores,
    }
    if proved.format is Format.RECEIPT:
        return facts | _submission(proved)
    ledgers, counts = state.ledgers.values(), state.counts
    return facts | {
        "specs": sum(len(ledger.specs) for ledger in ledgers),
        "scored": counts[Action.SUBMIT] + counts[Action.RESCORE],
        "inherited": counts[Action.RESCORE],
        "looks": sum(len(ledger.looks) for ledger in ledgers),
        "top_ups": counts[Action.TOP_UP],
        "refusals": counts[Outcome.REFUSED],
        "restores": [explain_restore(leaf) for leaf, _ in state.restores],
        "parts": proved.parts,
        "leaks": [
            {"entrant": entrant, "spec": spec, **leak}
            for (entrant, spec), leak in proved.leaks.items()
        ],
    }


def _report_facts(name: str, report: Proved, files: dict[str, Proved]) -> Json:
    export, entry = check_report(report, files)
    return _facts(name, report) | {
        "kind": "report",
        "test_set": (files[export].first[0][1] or {})["name"],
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
        "by_custodian": (body or {}).get("by_custodian"),
        "leak": receipt.leaks.get((scored.entrant, scored.spec)),
        "scores": (body or {}).get("scores"),
        "private_scores": next((it["private_scores"] for _, it in private if it), None),
        "failed": _failed(body),
        "private_failed": [name for _, of_private in private for name in _failed(of_private)],
    }


def _failed(body: Json | None) -> list[str]:
    """The metrics that could not be computed."""
    names = (body or {}).get("failed")
    return list(names) if are_texts(names) and names else []


def _summary(raw: Json) -> list[str]:
    """The account of the files that passed."""
    passed = [file for file in raw["files"] if file["verdict"] == "verified"]
    lines = [line for file in passed for line in _account(file)]
    if raw["one_history"] and len(passed) > 1:
        lines.append("These files belong to one history.")
    elif raw["verified"] and not raw["one_history"]:
        lines.append(
            "Not proved: that these files belong to one history. They do not contradict each "
            "other, but only a later export can link them."
        )
    if passed:
        lines.append(f"Signed by {raw['key']}")
    return list(map(printable, lines))


def _account(file: Json) -> Iterator[str]:
    if file["kind"] == "report":
        yield f"{file['file']}: a report on {file['test_set']}, as the vault wrote it."
        yield f"  It was written at {file['written_at']} for {file['written_for']}."
        yield f"  Entry {file['entry']:,} of {file['logged_in']} holds its SHA-256."
        return
    if file["kind"] == "checkpoint":
        yield f"{file['file']}: a checkpoint of the log {file['log']}, at {file['size']:,} entries."
        return
    whole = "the whole history" if file["kind"] == "export" else "one entrant's part of the history"
    what = "a receipt for a score on" if file["kind"] == "receipt" else f"{whole} of"
    yield f"{file['file']}: {what} {file['test_set']}, verified up to {file['until']}."
    yield from (f"  {it}" for it in (_receipt if file["kind"] == "receipt" else _history)(file))
    yield (
        f"  Entries whose details are still withheld: {file['sealed']:,} of {file['entries']:,}"
        + (f", {file['sealed_scores']:,} of them with scores." if file["sealed"] else ".")
    )


def _receipt(file: Json) -> Iterator[str]:
    yield f"Spec {file['spec']}" + (f" ({file['name']})" if file["name"] else "")
    if file["inherited"]:
        yield f"was inherited from an amended set, and scored anew at {file['scored_at']}."
    else:
        yield f"was frozen at {file['frozen_at']} by {file['frozen_by']},"
        yield f"and then scored at {file['scored_at']} by {file['scored_by']}."
    whose = "" if file["entrant"] == EVERYONE else f" of {file['entrant']}"
    yield f"Look {file['look']}{whose}:" + (" withheld." if file["scores"] is None else "")
    for label, key in (("", ""), ("private ", "private_")):
        for name, score in (parse_scores(file[f"{key}scores"]) or {}).items():
            yield f"  {label}{name} {score}"
        yield from (f"  {label}{name} could not be computed" for name in file[f"{key}failed"])
    if file["leak"]:
        yield leak_sentence(file["leak"])
    if file["by_custodian"]:
        yield "It was submitted by a custodian, who may have seen the labels."
    yield "Not shown by a receipt: later leaks, other attempts, roles and budget. See an export."


def _history(file: Json) -> Iterator[str]:
    yield (
        f"Specs frozen: {file['specs']:,}. Scored: {file['scored']:,}. Looks spent: "
        f"{file['looks']:,}. Top-ups: {file['top_ups']:,}. Refused requests: {file['refusals']:,}."
    )
    yield "Each spec was frozen before it was scored, and was scored at most once per entrant."
    yield "Looks were spent in order and within budget, and none after closing."
    if file["kind"] == "export":
        yield "Everyone who acted held the role for it."
    else:
        yield "Not shown before the reveal: roles, other entrants, and that no entry is left out."
    if file["inherited"]:
        yield f"Scores inherited from an amended set, which has its own log: {file['inherited']:,}."
    for leak in file["leaks"]:
        whose = "" if leak["entrant"] == EVERYONE else f" of {leak['entrant']}"
        yield f"Spec {short(leak['spec'] or '')}{whose}: {leak_sentence(leak)}"
    yield from file["restores"]
    if file["parts"]:
        yield (
            "The labels and predictions match their logged fingerprints. "
            "`holdout-server check` recomputes the scores."
        )
