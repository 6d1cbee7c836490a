"""Tokens."""

from collections.abc import Iterator
from typing import Annotated

from holdout._client.replies import Json
from holdout._views.blocks import Column, Notes, Table, Verbatim
from holdout._views.words import format_time
from holdout.cli.connection import connect
from holdout.cli.options import ExpiresAt, argument, option
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, command, next_step

Owner = Annotated[str | None, option("--user", "USER", "For an admin: whose. Default: yours.")]


def create_token(
    user: Owner = None,
    label: Annotated[str | None, option("--label", "TEXT", "What it is for.")] = None,
    test_set: Annotated[str | None, option("--test-set", "NAME", "The only set it opens.")] = None,
    expires_at: ExpiresAt = None,
) -> Reply:
    """Create a token, and show it this once.

    holdout token create --label ci --test-set churn --expires-at 2027-06-30
    """
    vault = connect()
    token = vault.tokens.create(user=user, label=label, expires_at=expires_at, test_set=test_set)
    until = f" until {format_time(token['expires_at'])}" if token["expires_at"] else ""
    made = f"Created token {token['id']} for {token['user']}{until}. It"
    return Reply(token, secret_once(made, token["token"], vault.url))


def list_tokens(user: Owner = None) -> Reply:
    """List tokens, without their secrets.

    holdout token list
    """
    tokens = connect().tokens.list(user=user)
    times = ("expires_at", "revoked_at", "created_at")
    rows = (
        [
            it["id"],
            it["label"],
            it["test_set"],
            it["issuer"],
            *(format_time(it[key]) for key in times),
        ]
        for it in tokens
    )
    issuer, created = Column("issuer", spare=True), Column("created", spare=True)
    columns: list[Column | str] = ["id", "label", "only for", issuer, "expires", "revoked", created]
    return list_reply(tokens, [Table(columns, rows)])


def revoke_token(token_id: Annotated[str, argument("ID", "From `holdout token list`.")]) -> Reply:
    """End a token at once, and those that its user made with it, except the one in use.

    holdout token revoke 3f9a1c0e5b72
    """
    token = connect().tokens.revoke(token_id)
    done = f"Revoked token {token['id']} of {token['user']}."
    return Reply(token, [done, *also_revoked(token["also_revoked"]), Notes(token["notes"])])


def also_revoked(tokens: list[Json]) -> Iterator[Block]:
    if tokens:
        yield ""
        rows = ([token["id"], token["label"], format_time(token["created_at"])] for token in tokens)
        yield Table(["also revoked", "label", "created"], rows)


def secret_once(subject: str, token: str, url: str) -> Iterator[Block]:
    yield f"{subject} is shown this once:"
    yield Verbatim(f"  {token}")
    yield from next_step("Its holder enters it here", command("login", url))
