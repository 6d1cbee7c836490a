"""What the vault tells a caller beside or instead of an answer.

All of this text leaves the vault, so none of it may hold a label or a library's own message.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import computed_field

from holdout.protocol.codes import Code
from holdout.protocol.options import Option, parse_options, settings_among

# These only say what was done. Any other note is a warning. The level follows from the code, so
# that notes which were stored without one have it too.
_INFO = frozenset(
    {
        *("columns_inferred", "task_inferred", "columns_ignored", "index_dropped", "sheet_chosen"),
        *("comments_skipped", "title_skipped", "footer_skipped", "empty_rows_skipped"),
        *("header_inferred", "ids_in_lines", "inputs_found", "columns_unused"),
        *("column_renamed", "tokens_gathered", "references_gathered", "repeats_collapsed"),
        *("percentages", "probabilities_rescaled", "ids_respelled", "unlabelled_dropped"),
        *("duplicates_together", "near_duplicates_together", "left_out_in_gap", "no_overlap"),
        *("known_predictions", "withheld", "topped_up", "amended", "rescored"),
        *("columns_by_order", "confidences", "unknown_queries", "queries_without_results"),
        *("inputs_dropped", "ids_replaced", "overlap_dropped", "seed_keyed", "few_distinct_rows"),
        *("images_without_boxes", "boxes_capped"),
        *("tokens_unused", "amends", "replaces", "carried", "log_read", "samples_gathered"),
        *("not_known_ahead", "files_unused", "served_as_png", "test_folder_sealed"),
    }
)


@dataclass(frozen=True)
class Note:
    """Something worth knowing about an answer. `code` is stable; `message` is for people."""

    code: str
    message: str
    options: tuple[Option, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def level(self) -> Literal["info", "warning"]:
        return "info" if self.code in _INFO else "warning"

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["code"], stored["message"], parse_options(stored))


@dataclass(frozen=True)
class Problem:
    """One kind of fault in a file: its cause and cure, how often it occurs, and where first.

    A question is a problem with settings among its `options`, each of which settles it.
    """

    code: str
    message: str
    count: int = 1
    lines: tuple[int, ...] = ()
    options: tuple[Option, ...] = ()

    @property
    def is_question(self) -> bool:
        return bool(settings_among(self.options))


class Refusal(Exception):
    """A request that the vault turns down. `members` join the problem document.

    A message names no flag, argument or command. It passes them as `options`:

        Refusal(Code.CONFLICT, "Several entrants have that spec.", options=[Option("entrant")])
        Refusal(Code.CONFLICT, f"Close {name} first.", options=[run("close", name)])
    """

    def __init__(self, code: Code, message: str, **members: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.members = members


class FileRefused(Refusal):
    """A file, or what was asked of it, cannot be used. Names every kind of problem at once."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = tuple(problems)
        message = " ".join(problem.message for problem in self.problems)
        super().__init__(Code.INVALID_FILE, message, problems=self.problems)


def refused(code: str, message: str, *lines: int, options: Sequence[Option] = ()) -> FileRefused:
    """The refusal of a file that has one problem."""
    return FileRefused([Problem(code, message, lines=lines, options=tuple(options))])


@contextmanager
def about_file(name: str) -> Iterator[None]:
    """Have each problem that the block raises say which of several files it is in."""
    try:
        yield
    except FileRefused as refusal:
        problems = [replace(p, message=f"{name}: {p.message}") for p in refusal.problems]
        raise FileRefused(problems) from None
