"""Asking the person at the terminal."""

import getpass
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from holdout._client.errors import InvalidFile, Problem, error_for
from holdout._views.text import clean
from holdout.cli.options import word
from holdout.protocol.options import Option, answered, as_flag, settings_among

Done = TypeVar("Done")

_CANCELLED = {"code": "cancelled", "detail": "Cancelled. Nothing was changed."}


def ask(question: str, *, hidden: bool = False) -> str:
    """Ask on stderr, so that stdout holds only the command's answer. Return what was typed."""
    if hidden:
        return getpass.getpass(question, sys.stderr)
    print(clean(question), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def will_confirm(*, yes: bool) -> bool:
    """Only a person at a terminal is asked: a script is never left waiting."""
    return _is_attended() and not yes


def confirm(question: str, *, yes: bool) -> None:
    if will_confirm(yes=yes) and word(ask(f"{question} [y/N] ")) not in ("y", "yes"):
        raise error_for(_CANCELLED)


def typed_name(name: str, warning: Iterable[str]) -> str:
    """Have a person read the warning and type the name. Without a terminal, nothing is typed."""
    if not will_confirm(yes=False):
        return ""
    _say("\n".join(warning))
    if ask(f"Type {name} to go on: ").strip() != name:
        raise error_for(_CANCELLED)
    return name


def answering(send: Callable[..., Done], options: Mapping[str, Any]) -> Done:
    """Return `send(**options)`. A person at a terminal is asked the vault's questions in turn."""
    while True:
        try:
            return send(**options)
        except InvalidFile as refusal:
            questions = refusal.problems
            are_open = all(settings_among(question.options) for question in questions)
            if not (_is_attended() and are_open):
                raise
            answers = []
            for place, question in enumerate(questions, 1):
                if not (answer := _choose(question, f"Question {place} of {len(questions)}")):
                    raise
                answers.append(answer)
        options = answered(options, answers)
        _say(f"\nGoing on with {' '.join(map(as_flag, answers))}\n")


def _choose(question: Problem, title: str) -> Option | None:
    """Return the option that the person chooses, or None."""
    _say(f"\n{title}: {replace(question, options=())}")
    settings = settings_among(question.options)
    first, *others = settings
    if first.value is None and not others:
        return _with_value(first)
    numbered = {str(number): option for number, option in enumerate(settings, 1)}
    for number, option in numbered.items():
        _say(f"  {number}. {as_flag(option)} {option.effect}")
    while typed := ask("Type a number, or Enter to stop: ").strip().rstrip("."):
        if chosen := numbered.get(typed):
            return _with_value(chosen) if chosen.value is None else chosen
    return None


def _with_value(option: Option) -> Option | None:
    value = ask(f"Give {as_flag(option)} {option.effect}, or Enter to stop: ").strip()
    return replace(option, value=value) if value else None


def _say(text: str) -> None:
    print("\n".join(map(clean, text.split("\n"))), file=sys.stderr)


def _is_attended() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
