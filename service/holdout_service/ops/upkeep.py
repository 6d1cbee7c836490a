"""`holdout-server backup`, `restore`, `rotate-key` and `admin-token`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from holdout.protocol.wording import counted
from holdout_service.models import format_time
from holdout_service.ops.options import Data, DatabaseUrl, existing_vault, settings_or_exit
from holdout_service.vault.custody import operations, renewal


def backup(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.", dir_okay=False)],
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Copy the vault to one file, also while it serves. The key file is not in it."""
    with existing_vault(data, database) as (settings, runtime):
        manifest = operations.back_up(runtime, out)
    taken_at = format_time(manifest.taken_at)
    print(f"Wrote {out} ({out.stat().st_size:,} bytes): the vault at {taken_at}.")
    print(f"Restoring it takes {settings.key_file} (key {manifest.key_id}). Keep the two apart.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `backup` wrote.", exists=True, dir_okay=False)],
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Fill an empty database, of either kind, from a backup. The data folder holds its key."""
    with settings_or_exit(data, database) as settings:
        done = operations.restore(settings, file)
    print(
        f"Restored the vault as it was at {format_time(done.backup.taken_at)}. "
        f"Test sets: {done.test_sets}.\n"
        f"Later looks are forgotten, so every log notes the restore as epoch {done.epoch}.\n"
        f"All tokens are revoked. The admin's new one is in {settings.admin_token_file}."
    )


def rotate_key(
    every_key: Annotated[
        bool,
        typer.Option(
            "--all",
            help="After a leak: also encrypt all data under new keys. Servers need a restart.",
        ),
    ] = False,
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Replace the key file, also while the vault serves."""
    with existing_vault(data, database, to_renew=every_key) as (settings, runtime):
        renewed = renewal.renew_keys(runtime, settings) if every_key else None
        done = renewed.rotated if renewed else operations.rotate_key(runtime, settings)
    if done:
        print(f"{settings.key_file} now holds key {done.key_id}. Keep a copy of it.")
        print(f"Earlier backups take the old key, {done.old_file}. Move that off this server.")
    else:
        print(f"An earlier run replaced {settings.key_file}. Keep a copy of it.")
    if renewed:
        _tell_renewal(renewed)


def _tell_renewal(renewed: renewal.Renewed) -> None:
    print(
        f"Renewed the keys to scores, uploads and {counted(renewed.test_sets, 'test set')}. "
        "Restart every server, and take a new backup.\n"
        "The signing key and the key of the fingerprints cannot be renewed, and stay."
    )
    if not renewed.is_purged:
        print("A reader kept old bytes in the database's files. The next start purges them.")
    if renewed.damaged:
        sys.exit(
            f"Left as they were, since no key opens them: {counted(renewed.damaged, 'value')}. "
            "`holdout-server check` names what they belong to."
        )


def admin_token(data: Data = None, database: DatabaseUrl = None) -> None:
    """Print a new token for the user admin, and save it in the data folder."""
    with existing_vault(data, database) as (settings, runtime):
        print(operations.new_admin_token(runtime, settings))
    print(f"It is also in {settings.admin_token_file}. Earlier tokens still work.", file=sys.stderr)
