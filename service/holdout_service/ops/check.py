"""`holdout-server check`."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from holdout.protocol.checkpoints import VerifierKey
from holdout.protocol.evidence.opening import key_from
from holdout.protocol.faults import Fault, UpgradeNeeded
from holdout.protocol.wording import printable
from holdout_service.messages import Refusal
from holdout_service.ops.options import Data, DatabaseUrl, existing_vault

_VERIFICATION_FAILED = 6


def check(
    file: Annotated[
        Path | None, typer.Argument(help="From `holdout export NAME --labels`.", metavar="[FILE]")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(
            help="The vault's public key, or a file with it. Then FILE needs no vault.",
            show_default="that of the vault in --data",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write FILE's labels and predictions there, as CSV."),
    ] = None,
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Check every log and stored part of the vault, or recompute the scores in an export."""
    if file:
        _check_export(file, _key(key, data, database), out)
    elif key or out:
        raise typer.BadParameter("--key and --out go with an export. Name its FILE.")
    else:
        _check_vault(data, database)


def _check_vault(data: Path | None, database: str | None) -> None:
    # Imported here, like `recompute`, or `run` would wait for every task and metric.
    from holdout_service.vault.evidence.inspection import inspect_vault

    with existing_vault(data, database) as (_, runtime):
        found = inspect_vault(runtime)
    if found.faults:
        _fail(*found.faults, "Keep a copy of this database, and restore the vault from a backup.")
    if found.unchecked:
        sys.exit("\n".join(found.unchecked))
    print(
        f"The vault is sound. Logs: {found.logs:,}. Entries: {found.entries:,}. "
        f"Stored parts: {found.parts:,}.\n"
        "Only a receipt or a checkpoint kept elsewhere shows that no log was rewritten whole."
    )


def _key(given: str | None, data: Path | None, database: str | None) -> VerifierKey:
    if given:
        try:
            return key_from(given)
        except ValueError as error:
            sys.exit(str(error))
    try:
        with existing_vault(data, database) as (_, runtime):
            return runtime.signer.key
    except SystemExit as stop:
        sys.exit(f"{stop.code}\nTo check an export without its vault, give --key.")


def _check_export(file: Path, key: VerifierKey, out: Path | None) -> None:
    from holdout_service.vault.evidence.recompute import recompute

    try:
        found = recompute(file, [key], out)
    except Fault as fault:
        _fail(f"{file}: {fault}")
    except UpgradeNeeded as reason:
        sys.exit(printable(f"{file}: {reason}"))
    except OSError as error:
        sys.exit(f"Cannot use {error.filename}: {error.strerror}.")
    except Refusal as refusal:  # A metric's plug-in, or its version, is not installed.
        sys.exit(printable(refusal.message))
    if found is None:
        sys.exit(
            f"{file} verifies, but holds no labels to score with. Once the set is retired, its "
            "custodian can run `holdout export NAME --labels --out FILE`."
        )
    print(
        f"{file}: the history of {printable(found.name)} verifies, and its labels are those that "
        f"were sealed.\nEach score and interval is as logged. Looks recomputed: {found.looks:,}. "
        f"Scores compared: {found.scores:,}. Looks never released: {found.sealed:,}."
    )


def _fail(*lines: str) -> NoReturn:
    print(*lines, sep="\n", file=sys.stderr)
    raise typer.Exit(_VERIFICATION_FAILED)
