"""Good and forged files, with the verdict that any verifier must reach.

`python -m tests.proofs.forgeries DIR` writes them all, and lists them in DIR/cases.json.
"""

import json
import os
import random
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import holdout
from tests.proofs import erased_histories, gate_histories, histories, job_histories
from tests.proofs.edits import edits
from tests.proofs.forger import VAULT
from tests.proofs.real import real_files


@dataclass
class Case:
    name: str
    texts: list[str]
    key: str
    verifies: bool
    checks: list[str] | None = None  # one of which must fail, or "upgrade"; None for any check
    entry: int | None = None  # that the fault must name; None for any

    def contents(self):
        return [text.encode() if isinstance(text, str) else text for text in self.texts]

    def write(self, folder, prefix="file"):
        paths = [folder / f"{prefix}-{number}.json" for number in range(len(self.texts))]
        for path, content in zip(paths, self.contents(), strict=True):
            path.write_bytes(content)
        return paths

    def expects(self, verdict):
        state, check, entry = verdict
        if self.verifies or state != "failed":
            return state in (["verified"] if self.verifies else set(self.checks or ()))
        return check in (self.checks or [check]) and self.entry in (None, entry)


def by_python(case, folder):
    """The verdict of `holdout.verify`: (state, check, entry)."""
    try:
        holdout.verify(*case.write(folder), key=case.key)
    except holdout.VerificationFailed as failure:
        return "failed", failure.document["check"], failure.document["entry"]
    except holdout.HoldoutError as error:
        return {"upgrade_needed": "upgrade"}[error.code], None, None
    return "verified", None, None


@cache
def signed_cases():
    """Histories that the key's holder made up."""
    return tuple(_signed_cases())


def _signed_cases():
    for name, log in (
        histories.lawful()
        | job_histories.lawful()
        | gate_histories.lawful()
        | erased_histories.lawful()
    ).items():
        yield Case(name, [json.dumps(log.export())], VAULT.key, True)
    for check, logs in (
        *histories.unlawful().items(),
        *job_histories.unlawful().items(),
        *gate_histories.unlawful().items(),
        *erased_histories.unlawful().items(),
    ):
        for name, log in logs.items():
            entry = len(log.entries) - 1
            yield Case(name, [json.dumps(log.export())], VAULT.key, False, [check], entry)
    whole_files = histories.files() | histories.later_versions() | job_histories.files()
    whole_files |= gate_histories.files() | erased_histories.files()
    for name, (check, *files) in whole_files.items():
        texts = [file if isinstance(file, str) else json.dumps(file) for file in files]
        yield Case(name, texts, VAULT.key, check is None, check and [check])


def edited_cases(kind, document, key, seed=0):
    """A real file, and then each edit of it."""
    yield Case(kind, [json.dumps(document)], key, True)
    for name, text, checks, entry in edits(document, random.Random(seed)):
        yield Case(f"{kind}: {name}", [text], key, False, checks and sorted(checks), entry)


def all_cases(admin, folder):
    yield from signed_cases()
    for kind, document in real_files(admin, folder).items():
        yield from edited_cases(kind, document, admin.key())


def main(folder):
    from holdout_service.testing import temporary_vault

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, temporary_vault() as admin:
        os.environ["HOLDOUT_HOME"] = scratch
        listed = [
            {key: value for key, value in vars(case).items() if key != "texts"}
            | {"files": [path.name for path in case.write(folder, f"{number:04}")]}
            for number, case in enumerate(all_cases(admin, Path(scratch)))
        ]
    (folder / "cases.json").write_text(json.dumps(listed, indent=1))
    print(f"Wrote {len(listed)} cases to {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
