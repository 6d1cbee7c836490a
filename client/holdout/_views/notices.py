"""Subscriptions, and how their deliveries go."""

from collections.abc import Iterator, Sequence

from holdout._views.blocks import Block, Cell, Column, Json, Table
from holdout._views.words import format_time
from holdout.protocol.wording import counted


def subscription_list(subscriptions: Sequence[Json]) -> Iterator[Block]:
    yield subscription_table(subscriptions)
    for subscription in subscriptions:
        if told := remark(subscription):
            yield from ("", f"{subscription['id']}: {told}")


def subscription_table(subscriptions: Sequence[Json]) -> Table:
    columns = (
        *(Column("subscription", "name"), Column("state"), Column("to", spare=True)),
        *(Column("on", spare=True), Column("delivered", spare=True)),
    )
    return Table(columns, [_row(subscription) for subscription in subscriptions])


def _row(subscription: Json) -> list[Cell]:
    last = subscription["delivered_at"]
    return [
        Cell(subscription["id"], [subscription["user"]], style="hash"),
        Cell(subscription["state"]),
        Cell(subscription["host"], [subscription["format"]]),
        Cell(", ".join(subscription["on"])),
        Cell(f"{subscription['delivered']:,}", [format_time(last)] if last else []),
    ]


def remark(subscription: Json) -> str:
    """Return what is wrong with a subscription or when it will end, if either."""
    told = [subscription["problem"]["message"]] if subscription["problem"] else []
    if retry_at := subscription["retry_at"]:
        failed = counted(subscription["failures"], "attempt")
        told.append(f"{failed} failed, and the next is at {format_time(retry_at, seconds=True)}.")
    if subscription["state"] == "stopped":
        told.append("Its notices wait until it is resumed.")
    elif subscription["expires_at"]:
        told.append(f"Its token expires at {format_time(subscription['expires_at'])}.")
    return " ".join(told)


def outcome_of_test(tested: Json) -> str:
    if tested["delivered"]:
        return "The receiver took the test message."
    return f"The test message did not arrive. {tested['problem']['message']}"
