"""The errors that the client raises, and which one a problem document becomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from holdout._client.leaks import Finding, parse_findings
from holdout._client.replies import parse_time
from holdout._client.results import Receipt, Result
from holdout._views.text import clean
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, as_argument, parse_options, with_options


class HoldoutError(Exception):
    """Base of all errors. `code` is stable; `document` is the RFC 9457 problem document."""

    code: str = "error"
    document: dict[str, Any]

    def __init__(
        self, message: str, document: Mapping[str, Any] | None = None, **members: Any
    ) -> None:
        super().__init__(message)
        self.document = {"code": self.code, "detail": message, **(document or {}), **members}
        self.code = self.document["code"]

    @property
    def options(self) -> tuple[Option, ...]:
        """The arguments that let the call go on, each with a `name`, `value` and `effect`."""
        return parse_options(self.document)

    def __str__(self) -> str:
        return with_options(super().__str__(), self.options)


@dataclass(frozen=True)
class Problem:
    """One kind of fault in a file, with how often it occurs and its first lines.

    A question is a problem with `options`, each of which settles it.
    """

    code: str
    message: str
    count: int = 1
    lines: tuple[int, ...] = ()
    options: tuple[Option, ...] = ()

    def __str__(self) -> str:
        told = self.describe(as_argument)
        # Only Python sends values apart from their ids, so this is no option of the server's.
        if self.code == "missing_id_column":
            told += " For values in memory, submit() and check() take ids=."
        return told

    def describe(self, spell: Callable[[Option], str]) -> str:
        """Return the message with its lines, and with its options as `spell` writes them.

        >>> print(Problem("empty_id", "The id is empty in 12 rows.", 12, (2, 5)))
        The id is empty in 12 rows. (first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty.", 12, (2, 5)))
        The id is empty. (12 in all, first on lines 2, 5)
        >>> print(Problem("empty_id", "The id is empty.", 1, (7,)))
        The id is empty. (line 7)
        """
        message = with_options(self.message, self.options, spell)
        if not self.lines:  # The message itself counts what has no line, such as missing ids.
            return message
        place = f"{'line' if len(self.lines) == 1 else 'lines'} {', '.join(map(str, self.lines))}"
        if self.count > len(self.lines):
            is_counted = f" {self.count:,} " in self.message
            place = (
                f"first on {place}" if is_counted else f"{self.count:,} in all, first on {place}"
            )
        return f"{message} ({place})"


def _parse_problem(raw: Mapping[str, Any]) -> Problem:
    lines = tuple(raw["lines"])
    return Problem(raw["code"], raw["message"], raw["count"], lines, parse_options(raw))


class InvalidFile(HoldoutError):
    """A file was refused, and nothing was spent."""

    code = Code.INVALID_FILE.value

    @property
    def problems(self) -> list[Problem]:
        found = self.document.get("problems")
        if not found:
            return [Problem(self.code, self.document["detail"], options=self.options)]
        return list(map(_parse_problem, found))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InvalidPipeline(HoldoutError):
    """A pipeline cannot be frozen as it is."""

    code = Code.INVALID_PIPELINE.value


class AlreadyScored(HoldoutError):
    """The spec has been scored with other predictions."""

    code = Code.ALREADY_SCORED.value

    @property
    def result(self) -> Result:
        """The first result, which stands."""
        return Result._parse(self.document["result"])

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self.result}"


class BudgetSpent(HoldoutError):
    """No look is left: for good, or until `resets_at`."""

    code = Code.BUDGET_SPENT.value

    @property
    def resets_at(self) -> datetime | None:
        return parse_time(self.document.get("resets_at"))


class LeakFound(HoldoutError):
    """Too many test rows were in the training data. Nothing was scored or spent."""

    code = Code.LEAK_FOUND.value

    @property
    def findings(self) -> list[Finding]:
        report = self.document.get("leaks")
        return parse_findings(report) if report else []

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, self.findings)])


class JobFailed(HoldoutError):
    """A job failed or was cancelled. Before the test rows that is free, and `log` tells why."""

    code = "job_failed"

    @property
    def job(self) -> str:
        """Its id."""
        return str(self.document["job"]["id"])

    @property
    def cause(self) -> str:
        """Such as `crashed`, `missing_package`, `bad_output` or, on the test rows, `withheld`."""
        return str(self.document["cause"])

    @property
    def log(self) -> str:
        """What the failed step printed, if the caller may see it."""
        return str(self.document["log"])

    @property
    def problems(self) -> list[Problem]:
        """Why its output was refused."""
        return list(map(_parse_problem, self.document.get("problems", ())))

    def _last_lines(self) -> list[str]:
        return self.log.strip("\n").splitlines()[-20:]

    def __str__(self) -> str:
        lines = [f"  {clean(line)}" for line in self._last_lines()]
        heading = ["Its log ends:"] if lines else []
        return "\n".join([super().__str__(), *map(str, self.problems), *heading, *lines])


class Closed(HoldoutError):
    """The test set takes no submissions: no longer, or not yet."""

    code = Code.CLOSED.value


class NotAllowed(HoldoutError):
    """The token is not valid, or its user lacks the role."""

    code = Code.NOT_ALLOWED.value


class NotFound(HoldoutError):
    """There is no such thing, or none that the caller may see."""

    code = Code.NOT_FOUND.value


class Erased(NotFound):
    """The test set was erased. Its log can still be read and exported."""

    code = Code.ERASED.value


class Unreachable(HoldoutError):
    """The vault did not answer, also after retries."""

    code = "unreachable"


class VerificationFailed(HoldoutError):
    """A proof does not hold, or the log is not the one seen before."""

    code = "verification_failed"

    @property
    def result(self) -> Result | None:
        """What the vault answered, if a submission brought this to light."""
        if "result" not in self.document:
            return None
        receipt = self.document.get("receipt")
        result = Result._parse(self.document["result"])
        return replace(result, receipt=Receipt(receipt) if receipt else None)


_CLASSES: dict[str, type[HoldoutError]] = {
    Code.UNAUTHENTICATED: NotAllowed,
    Code.NOT_ALLOWED: NotAllowed,
    Code.NOT_FOUND: NotFound,
    Code.ERASED: Erased,
    Code.ALREADY_SCORED: AlreadyScored,
    Code.BUDGET_SPENT: BudgetSpent,
    Code.CLOSED: Closed,
    Code.LEAK_FOUND: LeakFound,
    Code.TOO_LARGE: InvalidFile,
    Code.INVALID_FILE: InvalidFile,
    Code.INVALID_PIPELINE: InvalidPipeline,
    Code.RATE_LIMITED: Unreachable,
    Code.BUSY: Unreachable,
    Code.UNAVAILABLE: Unreachable,
}


def error_for(document: Mapping[str, Any]) -> HoldoutError:
    """Return the error for a problem document, which has a `code` and a `detail`."""
    return _CLASSES.get(document["code"], HoldoutError)(document["detail"], document)
