"""What a command answers, or fails with: a document for programs, a view for people, a status."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import IntEnum
from tempfile import SpooledTemporaryFile

import typer
from rich.text import Text

from holdout._client import errors
from holdout._client.errors import HoldoutError, InvalidFile
from holdout._client.replies import Json
from holdout._views.blocks import Facts, Verbatim
from holdout.cli.terminal import Block, View, next_step, show, styled
from holdout.protocol.codes import Code
from holdout.protocol.options import as_flag, settings_among, with_options
from holdout.protocol.wording import counted


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    FILE_REFUSED = 3
    NO_LOOK = 4
    NOT_ALLOWED = 5
    NOT_VERIFIED = 6
    LEAKS_FOUND = 7
    NOT_PASSED = 8
    JOB_FAILED = 9
    INTERRUPTED = 130


_STATUSES: dict[type[HoldoutError], Status] = {
    errors.InvalidFile: Status.FILE_REFUSED,
    errors.InvalidPipeline: Status.FILE_REFUSED,
    errors.AlreadyScored: Status.NO_LOOK,
    errors.BudgetSpent: Status.NO_LOOK,
    errors.Closed: Status.NO_LOOK,
    errors.LeakFound: Status.LEAKS_FOUND,
    errors.JobFailed: Status.JOB_FAILED,
    errors.NotAllowed: Status.NOT_ALLOWED,
    errors.NotFound: Status.NOT_ALLOWED,
    errors.Erased: Status.NOT_ALLOWED,
    errors.VerificationFailed: Status.NOT_VERIFIED,
}


@dataclass(frozen=True)
class Reply:
    """`document` is an iterator for a list of any length. Only one of it and `view` is read."""

    document: Json | Iterator[Json]
    view: View
    status: Status = Status.DONE

    def print(self, *, as_json: bool) -> None:
        if not as_json:
            is_problem = isinstance(self.document, dict) and "detail" in self.document
            answered = self.status is Status.DONE or (
                self.status in (Status.LEAKS_FOUND, Status.NOT_PASSED) and not is_problem
            )
            show(self.view, sys.stdout if answered else sys.stderr)
        elif isinstance(self.document, dict):
            print(json.dumps(self.document, indent=2), flush=True)
        else:
            _print_items(self.document)


def list_reply(items: list[Json], view: View) -> Reply:
    return Reply({"items": items, "next_cursor": None}, view)


def _print_items(items: Iterator[Json]) -> None:
    # Held back until the last page, so that a failure prints its problem document alone.
    with SpooledTemporaryFile(2**24, "w+") as spool:
        spool.write('{"items": [')
        for place, item in enumerate(items):
            spool.write(f"{',' if place else ''}\n  {json.dumps(item)}")
        spool.write('\n], "next_cursor": null}\n')
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
    sys.stdout.flush()


def refusal(error: HoldoutError, more: View = ()) -> Reply:
    status = next((_STATUSES[kind] for kind in _STATUSES if isinstance(error, kind)), Status.FAILED)
    if error.code == Code.INVALID_REQUEST:
        status = Status.USAGE
    if not isinstance(error, InvalidFile):
        # Later lines hold commands to copy.
        text = str(error) if "command" in error.document else _detail(error)
        message, *lines = text.split("\n")
        return _problem(error.document, [_error(message), *map(Verbatim, lines), *more], status)
    problems = [asdict(problem) for problem in error.problems]
    return _problem({"problems": problems} | error.document, _refused_file(error), status)


def misuse(error: typer.TyperException) -> Reply:
    message, context = error.format_message(), getattr(error, "ctx", None)
    view: list[Block] = [_error(message)]
    if context:
        view += next_step("See the options and an example", f"{context.command_path} --help")
    return _problem({"code": "usage", "detail": message}, view, Status.USAGE)


def failure(code: str, message: str, status: Status = Status.FAILED) -> Reply:
    return _problem({"code": code, "detail": message}, [_error(message)], status)


def _problem(document: Json, view: View, status: Status) -> Reply:
    """Return a failure, with the members that the vault's own problem documents have."""
    title = document["code"].replace("_", " ").capitalize()
    return Reply({"type": "about:blank", "title": title} | document, view, status)


def _detail(error: HoldoutError) -> str:
    return with_options(error.document["detail"], error.options, as_flag)


def _error(message: str) -> Text:
    return Text.assemble(styled("Error: ", "bold red"), styled(message))


def _refused_file(error: InvalidFile) -> Iterator[Block]:
    if "problems" not in error.document:
        yield _error(_detail(error))
        return
    if all(settings_among(problem.options) for problem in error.problems):
        questions = counted(len(error.problems), "question")
        yield _error(f"The vault has {questions}. Nothing was stored or spent.")
    else:
        yield _error("The file was refused, and nothing was spent.")
    numbered = enumerate(error.problems, 1)
    yield Facts(*((f"{place}.", problem.describe(as_flag)) for place, problem in numbered))
