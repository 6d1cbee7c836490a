"""Subscriptions, and how their deliveries go."""

from collections.abc import Iterable
from typing import Literal

from holdout._views.blocks import Cell, Column, Json, Table, Tag
from holdout._views.words import format_time
from holdout.protocol.wording import counted

_TONES: dict[str, Literal["", "accent", "bad"]] = {
    "active": "",
    "retrying": "accent",
    "stopped": "bad",
}


def subscription_table(subscriptions: Iterable[Json]) -> Table:
    columns = (Column("subscription", "name"), "to", "on", "state", "delivered")
    return Table(columns, [_row(subscription) for subscription in subscriptions])


def _row(subscription: Json) -> list[Cell]:
    last = subscription["delivered_at"]
    state = Tag(subscription["state"], _TONES[subscription["state"]])
    return [
        Cell(subscription["id"], [subscription["user"]], style="hash"),
        Cell(subscription["host"], [subscription["format"]]),
        Cell(", ".join(subscription["on"])),
        Cell("", _state_hints(subscription), [state]),
        Cell(f"{subscription['delivered']:,}", [f"last at {format_time(last)}"] if last else []),
    ]


def _state_hints(subscription: Json) -> list[str]:
    hints = [subscription["problem"]["message"]] if subscription["problem"] else []
    if retry_at := subscription["retry_at"]:
        failed = counted(subscription["failures"], "attempt")
        hints.append(f"{failed} failed. The next is at {format_time(retry_at, seconds=True)}.")
    if subscription["expires_at"] and subscription["state"] != "stopped":
        hints.append(f"until {format_time(subscription['expires_at'])}")
    return hints


def outcome_of_test(tested: Json) -> str:
    if tested["delivered"]:
        return "The receiver took the test message."
    return f"The test message did not arrive. {tested['problem']['message']}"
