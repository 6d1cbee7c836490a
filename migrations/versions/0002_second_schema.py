"""The second schema: a function for each subject."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _link_tokens()
    _end_sign_ins_of_disabled_users()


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
