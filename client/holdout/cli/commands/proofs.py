"""Evidence for someone who does not trust the vault."""

from dataclasses import asdict
from typing import Annotated, Literal

import holdout
from holdout._views.blocks import Notes, Verbatim
from holdout.cli.connection import connect, open_set
from holdout.cli.files import spec_named, writable
from holdout.cli.options import SPEC_HELP, Entrant, Key, SetName, argument, option, switch
from holdout.cli.replies import Reply
from holdout.cli.terminal import command, next_step

Out = Annotated[str, option("--out", "FILE", "Where to write it, as JSON.")]


def key() -> Reply:
    """Print the vault's public key, which its proofs verify against.

    holdout key > vault.pub
    """
    public = connect().key()
    return Reply({"key": public}, [Verbatim(public)])


def receipt(
    name: SetName,
    spec: Annotated[str, argument("SPEC", SPEC_HELP)],
    out: Out,
    entrant: Entrant = None,
) -> Reply:
    """Save the proof of one score.

    Fetch it again after a reveal, and it holds the scores that were withheld.

    holdout receipt churn deep --out receipt.json
    """
    path = writable(out, beside=[spec])
    proof = open_set(name).receipt(spec_named(spec), entrant=entrant)
    proof.save(path)
    check = next_step("Anyone with the vault's key can check it offline", command("verify", path))
    return Reply(proof.raw, [f"Wrote the receipt to {path}.", *check])


def export(
    name: SetName,
    out: Out,
    labels: Annotated[
        bool, switch("--labels", "Of a retired set: add the labels and the predictions.")
    ] = False,
) -> Reply:
    """Save a test set's whole history with its specs, for `holdout verify`.

    holdout export churn --out history.json
    """
    path = open_set(name).export(writable(out), labels=labels)
    check = next_step("Anyone with the vault's key can check it offline", command("verify", path))
    view = [f"Wrote the history of {name} to {path}.", *check]
    return Reply({"test_set": name, "path": str(path)}, view)


def report(
    name: SetName,
    out: Annotated[str, option("--out", "FILE", "HTML, or Markdown if it ends in .md; or -.")],
    form: Annotated[
        Literal["html", "markdown"] | None,
        option("--format", "html|markdown", "Default: by --out's ending."),
    ] = None,
    blind: Annotated[
        bool, switch("--blind", "Pseudonyms for names, and no free text, for blind review.")
    ] = False,
) -> Reply:
    """Write a reviewer's account of a test set, as one printable page.

    It tells how the set was made, who held labels, and every spec, score and refusal, and ends
    with a paragraph for a paper's methods section.

    holdout report churn --out report.html
    holdout report churn --out appendix.md --blind
    """
    path = None if out == "-" else writable(out)
    text = open_set(name).report(path, format=form, blind=blind)
    if path is None:
        return Reply({"test_set": name, "report": text}, [text.encode()])
    return Reply({"test_set": name, "path": str(path)}, [f"Wrote the report on {name} to {path}."])


def verify(
    files: Annotated[list[str], argument("FILE...", "Receipts, exports, reports or checkpoints.")],
    key: Key = None,
) -> Reply:
    """Check proofs offline, and that they tell one history.

    It checks signatures and hashes, then replays the rules. The key is the one pinned at login,
    or --key; it is never taken from the files. Each file gets its own verdict, and a fault
    gives exit status 6. A report needs an export that was made after it.

    holdout verify history.json receipt.json report.html --key vault.pub
    """
    proved = holdout.verify(*files, key=key)
    return Reply(proved.raw, str(proved).split("\n"))


def checkpoint(name: SetName) -> Reply:
    """Print the signed size and root of a test set's log.

    Whoever keeps it can tell later if the history was rewritten.

    holdout checkpoint churn > churn.checkpoint
    """
    note = open_set(name).checkpoint()
    return Reply({"checkpoint": note}, [note.encode()])


def witness(
    name: SetName,
    files: Annotated[
        list[str] | None,
        argument("[FILE]...", "Earlier receipts, exports, checkpoints or notices."),
    ] = None,
) -> Reply:
    """Check that a test set's log has only grown since you last saw it.

    Each submission does the same. A rewritten or rolled-back log gives exit status 6. Notices
    can be a receiver's files, pasted messages, or a chat's export as a zip file or a folder.

    holdout witness churn receipt.json
    holdout witness churn slack-export.zip
    """
    found = [asdict(note) for note in open_set(name).witness(*files or ())]
    seen = "these files and all that this client saw" if files else "all that this client saw"
    verdict = f"The log of {name} is signed, and agrees with {seen} of it."
    if found:
        verdict = f"The log of {name} is signed. Read the note."
    return Reply({"test_set": name, "notes": found}, [verdict, Notes(found)])
