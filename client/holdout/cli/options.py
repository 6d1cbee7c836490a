"""Arguments that several commands share, and the way from typed text to what the client takes."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from holdout._client.people import Sort

SPEC_HELP = "A spec's hash, a prefix of it, its name, its pipeline file, or @production."


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(flag: str, metavar: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False, rich_help_panel=panel)


def switch(flag: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(flag, help=help, rich_help_panel=panel)


SetName = Annotated[str, argument("NAME", "The test set.")]
Reason = Annotated[str, option("--reason", "TEXT", "Why. It goes into the log.")]
Entrant = Annotated[
    str | None, option("--entrant", "WHO", "In a competition: the team, or lone user, meant.")
]
ExpiresAt = Annotated[
    str | None, option("--expires-at", "TIME", "When the token ends. Without a zone, UTC.")
]
Key = Annotated[
    str | None, option("--key", "KEY", "The vault's public key, or a file that holds it.")
]
VaultUrl = Annotated[str | None, option("--url", "URL", "A vault other than the one in use.")]
Search = Annotated[str | None, option("--search", "WORDS", "Only those whose name holds these.")]
Order = Annotated[Sort | None, option("--sort", "newest|oldest|name", "Default: oldest.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def word(text: str | None) -> str | None:
    """Return a name that the vault defines, such as an action, as the vault spells it.

    >>> word(" Top-Up")
    'top_up'
    """
    return text and text.strip().lower().replace("-", "_")


def comma_list(values: Iterable[str] | None) -> list[str]:
    """
    >>> comma_list(["mae, rmse", "r2,"])
    ['mae', 'rmse', 'r2']
    """
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def account_list(values: Iterable[str] | None) -> list[str]:
    """Split names at commas. One before a space is part of a name, as a team's can have.

    >>> account_list(["ada,grace,", "Lee, Chen & Co"])
    ['ada', 'grace', 'Lee, Chen & Co']
    """
    return [part for value in values or () for part in re.split(",(?! )", value) if part]


def number(text: str) -> float:
    """Parse a number with a decimal point or comma, or a percentage. Raises ValueError.

    >>> number("0.2"), number("0,2"), number("20 %")
    (0.2, 0.2, 0.2)
    """
    text = text.strip().replace(",", ".")
    return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)


def number_option(flag: str, help: str) -> Any:
    def parse(text: str) -> float:
        try:
            return number(text)
        except ValueError:
            raise typer.BadParameter(f"give a number such as 0.3, not {text!r}.") from None

    return typer.Option(flag, metavar="NUMBER", help=help, parser=parse)


def fraction(text: str) -> float:
    """Parse a number from 0 to 1. `85` is not taken for 85%, since `1` could then mean either."""
    try:
        value = number(text)
    except ValueError:
        value = math.nan
    if 0 <= value <= 1:
        return value
    meant = f"{value / 100:g} or {value:g}%" if 1 < value < 100 else "0.2 or 20%"
    message = f"give a fraction from 0 to 1, such as {meant}, not {text!r}."
    raise typer.BadParameter(message)


def fraction_option(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="FRACTION", help=help, parser=fraction)
