"""The second schema: a function for each subject."""

import json
import secrets

import sqlalchemy as sa
from alembic import context, op

from holdout_service.store.cipher import Cipher
from holdout_service.store.key_file import KEY_BYTES, KeyFile
from holdout_service.store.migrate import VACUUM_PENDING
from holdout_service.store.schema.encrypted import EncryptedFloat, EncryptedJson, LogBody, LogSalt

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _keep_decisions()
    _link_tokens()
    _end_sign_ins_of_disabled_users()
    _mark_leaks()
    _count_slices()
    _store_files()
    _hide_inputs()
    _run_jobs()
    _send_notices()
    _erase_sets_and_renew_keys()
    _tag_and_archive()
    _encrypt_scores()  # last: steps above it read scores as they were stored, in plain


def _keep_decisions() -> None:
    op.add_column("test_sets", sa.Column("decisions", sa.JSON(), nullable=True))
    op.add_column("test_sets", sa.Column("faults", sa.JSON(), nullable=True))


def _link_tokens() -> None:
    """The vault's log tells with which token each one was made."""
    op.add_column("tokens", sa.Column("made_with", sa.Text(), nullable=True))
    connection = op.get_bind()
    creations = sa.text(
        "SELECT leaf, body FROM log_entries "
        "WHERE log_id = 'vault' AND action = 'create_token' AND outcome = 'ok'"
    )
    links = [
        {"id": json.loads(body)["id"], "maker": json.loads(leaf)["token"]}
        for leaf, body in connection.execute(creations)
    ]
    if links:
        # A single sign-on's token is logged as its own maker.
        link = "UPDATE tokens SET made_with = NULLIF(:maker, id) WHERE id = :id"
        connection.execute(sa.text(link), links)


def _end_sign_ins_of_disabled_users() -> None:
    op.add_column("sign_ins", sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True))
    op.execute(
        "DELETE FROM sign_ins WHERE token_id IN (SELECT tokens.id FROM tokens "
        'JOIN accounts ON accounts.name = tokens."user" WHERE accounts.is_disabled)'
    )


def _mark_leaks() -> None:
    op.add_column("submissions", sa.Column("leak", sa.JSON(none_as_null=True), nullable=True))


def _count_slices() -> None:
    op.add_column("looks", sa.Column("encrypted_slice_rows", sa.LargeBinary(), nullable=True))


def _tag_and_archive() -> None:
    op.add_column("test_sets", sa.Column("tags", sa.Text(), server_default="", nullable=False))
    op.add_column("test_sets", sa.Column("archived_at", sa.DateTime(timezone=True), nullable=True))


def _hide_inputs() -> None:
    op.add_column(
        "test_sets",
        sa.Column("hidden_inputs", sa.Boolean(), server_default=sa.false(), nullable=False),
    )


def _store_files() -> None:
    time = sa.DateTime(timezone=True)
    op.add_column("vault", sa.Column("storage", sa.Text(), nullable=True))
    op.add_column(
        "blobs", sa.Column("in_bucket", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column("blobs", sa.Column("discarded_at", time, nullable=True))
    op.create_table(
        "uploads",
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("created_at", time, nullable=False),
        sa.Column("expires_at", time, nullable=True),
        sa.Column("details", sa.LargeBinary(), nullable=False),
        sa.Column("chunk_hashes", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("blob_id", name="pk_uploads"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_uploads_blob_id"),
        sa.ForeignKeyConstraint(["user"], ["accounts.name"], name="fk_uploads_user"),
    )
    op.create_index("ix_uploads_user", "uploads", ["user"])
    op.create_index("ix_uploads_expires_at", "uploads", ["expires_at"])
    connection = op.get_bind()
    if key_id := connection.scalar(sa.text("SELECT key_id FROM vault")):
        _add_key(connection, key_id, "uploads")


def _run_jobs() -> None:
    time, json_or_null = sa.DateTime(timezone=True), sa.JSON(none_as_null=True)
    op.add_column(
        "accounts",
        sa.Column("runs_every_set", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "entrants", sa.Column("failed_jobs", sa.Integer(), server_default="0", nullable=False)
    )
    op.add_column("submissions", sa.Column("ran", json_or_null, nullable=True))
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("test_set_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("entrant", sa.Text(), nullable=False),
        sa.Column("party", sa.Text(), nullable=False),
        sa.Column("queued_by", sa.Text(), nullable=False),
        sa.Column("queued_at", time, nullable=False),
        sa.Column("by_custodian", sa.Boolean(), nullable=False),
        sa.Column("on_dev", sa.Boolean(), nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("spec_name", sa.Text(), nullable=True),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("bundle", json_or_null, nullable=False),
        sa.Column("file_options", json_or_null, nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("upload_id", sa.Text(), nullable=True),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("step", sa.String(32), nullable=True),
        sa.Column("saw_test_rows", sa.Boolean(), nullable=False),
        sa.Column("holds_look", sa.Boolean(), nullable=False),
        sa.Column("ended_at", time, nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("runner", sa.Text(), nullable=True),
        sa.Column("environment_digest", sa.Text(), nullable=True),
        sa.Column("leased_at", time, nullable=True),
        sa.Column("lease_ends_at", time, nullable=True),
        sa.Column("outcome", sa.LargeBinary(), nullable=True),
        sa.Column("logs", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.ForeignKeyConstraint(["test_set_id"], ["test_sets.id"], name="fk_jobs_test_set_id"),
        sa.ForeignKeyConstraint(["queued_by"], ["accounts.name"], name="fk_jobs_queued_by"),
        sa.ForeignKeyConstraint(["runner"], ["accounts.name"], name="fk_jobs_runner"),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.blob_id"], name="fk_jobs_upload_id"),
        sa.UniqueConstraint("test_set_id", "name", name="uq_jobs_test_set_id_name"),
        sa.UniqueConstraint("lease", name="uq_jobs_lease"),
    )
    for columns in (
        ["test_set_id", "entrant", "spec"],
        ["test_set_id", "entrant", "queued_at"],
        ["party", "leased_at"],
        ["upload_id"],
        ["state"],
    ):
        op.create_index(f"ix_jobs_{'_'.join(columns)}", "jobs", columns)


def _erase_sets_and_renew_keys() -> None:
    for name in ("erased_at", "purged_at"):
        op.add_column("test_sets", sa.Column(name, sa.DateTime(timezone=True), nullable=True))
    for name in ("source_uploads", "sketches"):
        op.add_column("test_sets", sa.Column(name, sa.JSON(), nullable=True))
    op.add_column(
        "test_sets", sa.Column("erased_looks", sa.Integer(), server_default="0", nullable=False)
    )
    op.add_column(
        "logs", sa.Column("is_erased", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column("logs", sa.Column("key_id", sa.Text(), nullable=True))
    op.add_column("blobs", sa.Column("salt", sa.LargeBinary(), nullable=True))


def _send_notices() -> None:
    time = sa.DateTime(timezone=True)
    op.create_table(
        "subscriptions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("test_set_id", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Text(), nullable=False),
        sa.Column("created_at", time, nullable=False),
        sa.Column("events", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("encrypted_target", sa.LargeBinary(), nullable=False),
        sa.Column("next_entry", sa.BigInteger(), nullable=False),
        sa.Column("next_part", sa.Integer(), nullable=False),
        sa.Column("deadline", time, nullable=True),
        sa.Column("alarm_at", time, nullable=True),
        sa.Column("logged", sa.Text(), nullable=True),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("waits_until", time, nullable=True),
        sa.Column("delivered", sa.Integer(), nullable=False),
        sa.Column("delivered_at", time, nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("is_stopped", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["test_set_id"], ["test_sets.id"], name=op.f("fk_subscriptions_test_set_id")
        ),
        sa.ForeignKeyConstraint(["user"], ["accounts.name"], name=op.f("fk_subscriptions_user")),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], name=op.f("fk_subscriptions_token_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_subscriptions")),
    )
    op.create_index(op.f("ix_subscriptions_test_set_id"), "subscriptions", ["test_set_id"])


_SCORE_COLUMNS = {
    "scores": (sa.JSON(), EncryptedJson()),
    "private_scores": (sa.JSON(), EncryptedJson()),
    "slices": (sa.JSON(), EncryptedJson()),
    "score_notes": (sa.JSON(), EncryptedJson(block=512)),
    "merit": (sa.Double(), EncryptedFloat()),
    "private_merit": (sa.Double(), EncryptedFloat()),
}
_BATCH = 1000


def _encrypt_scores() -> None:
    """The columns get new names, so that a server of the old version fails to store a plain one."""
    connection = op.get_bind()
    for name in _SCORE_COLUMNS:
        op.add_column("looks", sa.Column(f"encrypted_{name}", sa.LargeBinary(), nullable=True))
    if key_id := connection.scalar(sa.text("SELECT key_id FROM vault")):
        cipher = _add_key(connection, key_id, "scores")
        _encrypt_looks(connection, cipher)
        _encrypt_entries(connection, cipher)
    for name in _SCORE_COLUMNS:
        op.execute(f"ALTER TABLE looks DROP COLUMN {name}")
    if key_id:
        _erase_plain_scores(connection)


def _add_key(connection: sa.Connection, key_id: str, name: str) -> Cipher:
    wrapping = KeyFile(context.config.attributes["key_file"]).find(key_id)
    key = secrets.token_bytes(KEY_BYTES)
    keys = sa.table("keys", sa.column("name"), sa.column("wrapped", sa.LargeBinary))
    wrapped = Cipher(wrapping.secret).encrypt(key, name)
    connection.execute(keys.insert().values(name=name, wrapped=wrapped))
    return Cipher(key)


def _encrypt_looks(connection: sa.Connection, cipher: Cipher) -> None:
    looks = sa.table(
        "looks",
        sa.column("id"),
        *(sa.column(name, plain) for name, (plain, _) in _SCORE_COLUMNS.items()),
        *(sa.column(f"encrypted_{name}", sa.LargeBinary) for name in _SCORE_COLUMNS),
    )
    following = sa.select(looks).where(looks.c.id > sa.bindparam("last")).order_by(looks.c.id)
    update, last = looks.update().where(looks.c.id == sa.bindparam("look")), 0
    while rows := connection.execute(following.limit(_BATCH), {"last": last}).mappings().all():
        changes = [
            {"look": row["id"]}
            | {
                f"encrypted_{name}": None if row[name] is None else kind.encrypt(cipher, row[name])
                for name, (_, kind) in _SCORE_COLUMNS.items()
            }
            for row in rows
        ]
        connection.execute(update, changes)
        last = rows[-1]["id"]


def _encrypt_entries(connection: sa.Connection, cipher: Cipher) -> None:
    """Leaves stay as they are, so every receipt and export still verifies."""
    following = sa.text(
        'SELECT log_id, "index", salt, body FROM log_entries '
        "WHERE (log_id, \"index\") > (:log, :entry) AND opens IN ('with_score', 'at_reveal') "
        f'ORDER BY log_id, "index" LIMIT {_BATCH}'
    )
    update = sa.text(
        'UPDATE log_entries SET salt = :salt, body = :body WHERE log_id = :log AND "index" = :entry'
    )
    last = {"log": "", "entry": 0}
    while rows := connection.execute(following, last).all():
        changes = [
            {"log": log, "entry": entry}
            | {"salt": LogSalt().encrypt(cipher, salt), "body": LogBody().encrypt(cipher, body)}
            for log, entry, salt, body in rows
        ]
        connection.execute(update, changes)
        last = changes[-1]


def _erase_plain_scores(connection: sa.Connection) -> None:
    """Both databases keep replaced rows and dropped columns in their files."""
    if connection.dialect.name == "sqlite":
        op.create_table(VACUUM_PENDING, sa.Column("id", sa.Integer()))  # not within a transaction
    else:
        # A type change by an expression writes the table anew, and drops the column's samples.
        op.execute("ALTER TABLE looks ALTER entrant TYPE text USING entrant || ''")
        op.execute(
            "ALTER TABLE log_entries "
            "ALTER body TYPE text USING body || '', ALTER salt TYPE bytea USING salt || ''"
        )
