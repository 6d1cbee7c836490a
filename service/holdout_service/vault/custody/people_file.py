"""A list of people, as a sign-up form or a spreadsheet holds it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from holdout.protocol.options import Option
from holdout_service import datasets
from holdout_service.accounts.names import AccountName, fold_name
from holdout_service.limits import Limits
from holdout_service.messages import Note, refused
from holdout_service.models import ShortText
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import Findings
from holdout_service.tables.names import fold
from holdout_service.vault.core.fields import DialectSettings

MAX_PEOPLE = 10_000

# In order of preference.
_USER_HEADERS = (
    "user", "users", "user name", "login", "user id", "handle", "email", "email address", "mail",
    "member", "members", "team member", "team members", "participant", "student", "student id",
    "name", "full name",
)  # fmt: skip
_TEAM_HEADERS = ("team", "team name", "teams", "team id", "group", "group name")
_NUMBERED_MEMBER = re.compile(r"(team)?(member|user|participant|student)#?\d+")
_NO_TEAM = ("-", "–", "—", "n/a", "#n/a")
_EMAIL = re.compile(r"[^\s@,;]+@[^\s@,;]+")
_COLUMN_OPTIONS = (
    Option("user_column", None, "to name the users' column"),
    Option("team_column", None, "to name the teams'"),
)
_NAME: TypeAdapter[str] = TypeAdapter(AccountName)


class PeopleColumns(DialectSettings):
    user_column: ShortText | None = Field(default=None, description="Unless it is called `user`.")
    team_column: ShortText | None = Field(default=None, description="Unless it is called `team`.")
    encoding: ShortText | None = None


class Person(NamedTuple):
    name: str
    team: str | None


def read_people(
    file: bytes, options: PeopleColumns, limits: Limits
) -> tuple[list[Person], list[Note]]:
    """Return each pair of a user and a team once, in the file's order."""
    table, users, team = _read_columns(file, options, limits)
    _require_within_limit(table.frame.height)
    findings = table.findings()
    if unread := [name for name in table.frame.columns if name not in (*users, team)]:
        teams = f"the teams in {table.describe([team])}" if team else "there are no teams"
        findings.note(
            "columns_ignored",
            f"The users are in {table.describe(users)}, and {teams}. Not read: "
            f"{table.describe(unread)}.",
            *_COLUMN_OPTIONS,
        )

    rows: dict[Person, int] = {}
    faults = defaultdict(list)
    for row, (names, team_name) in enumerate(_rows(table, users, team)):
        try:
            checked_team = _NAME.validate_python(team_name) if team_name else None
            for name in names:
                rows.setdefault(Person(_NAME.validate_python(name), checked_team), row)
        except ValidationError as error:
            faults[error.errors()[0]["msg"].removeprefix("Value error, ")].append(row)
        if not names:
            faults["fill in the user, or remove the row"].append(row)
        _require_within_limit(len(rows))
    for advice, where in faults.items():
        advice = f"{advice[0].upper()}{advice[1:]}."
        findings.flag(np.array(where), "bad_name", "A name cannot be used", advice)
    people = _deduplicate(rows, findings)
    findings.settle()
    return people, findings.notes


def _require_within_limit(people: int) -> None:
    if people > MAX_PEOPLE:
        message = f"The file has over {MAX_PEOPLE:,} people. Import it in parts."
        raise refused("too_many_people", message)


def _read_columns(
    file: bytes, options: PeopleColumns, limits: Limits
) -> tuple[datasets.Table, list[str], str | None]:
    """Return the table, its columns of users, and its column of teams."""
    named = filter(None, (options.user_column, options.team_column))
    expected = datasets.Expected(columns=(*named, *_USER_HEADERS, *_TEAM_HEADERS))
    table = datasets.read_table(file, limits, options.dialect(), expected=expected)

    def find(chosen: str | None, usual: tuple[str, ...], taken: str | None) -> str | None:
        if chosen:
            return table.column(chosen)
        columns = [name for name in table.frame.columns if name != taken]
        headers = {fold(name.strip(" *:?")): name for name in reversed(columns)}
        return next((headers[header] for header in map(fold, usual) if header in headers), None)

    team = find(options.team_column, _TEAM_HEADERS, None)
    numbered = [name for name in table.frame.columns if _NUMBERED_MEMBER.fullmatch(fold(name))]
    if numbered and not options.user_column:
        return table, numbered, team
    if user := find(options.user_column, _USER_HEADERS, team):
        return table, [user], team

    # Only addresses show that the first line is no header in a language unknown here.
    bare = datasets.read_table(file, limits, replace(options.dialect(), header_rows=0))
    if bare.frame.width == 1 and all(
        _EMAIL.fullmatch(str(cell)) for cell in bare.frame.to_series()
    ):
        return bare, bare.frame.columns, None
    raise refused(
        "missing_column",
        "The file needs a header row with a column `user`, and `team` if there are teams.",
        options=_COLUMN_OPTIONS,
    )


def _rows(
    table: datasets.Table, users: list[str], team: str | None
) -> Iterator[tuple[list[str], str]]:
    columns = [as_text(table.frame[name]).fill_null("") for name in users]
    teams = as_text(table.frame[team]).fill_null("") if team else [""] * table.frame.height
    lists_members = fold(users[0]).endswith("members")
    for team_name, *cells in zip(teams, *columns, strict=True):
        names = [name for cell in cells for name in _names_in(cell, is_list=lists_members)]
        team_name = _clean_name(team_name)
        yield names, "" if team_name.casefold() in _NO_TEAM else team_name


def _names_in(cell: str, *, is_list: bool) -> list[str]:
    """Split a cell into names. Outside a list of members, "Lovelace, Ada" is one name."""
    parts = re.split(r"[,;\n]" if is_list or cell.count("@") > 1 else r"[;\n]", cell)
    return [name for part in parts if (name := _clean_name(part))]


def _clean_name(name: str) -> str:
    """Remove the invisible marks and odd spaces that pasted text brings along."""
    return " ".join("".join(char for char in name if unicodedata.category(char) != "Cf").split())


def _deduplicate(rows: dict[Person, int], findings: Findings) -> list[Person]:
    """Merge spellings of a name, and drop a team of one that is named after its member."""
    members = defaultdict(set)
    for name, team in rows:
        members[team and fold_name(team)].add(fold_name(name))
    users = {fold_name(name) for name, _ in rows}

    people: dict[tuple[str, str | None], Person] = {}
    clashes = []
    for person, row in rows.items():
        user, team = fold_name(person.name), person.team and fold_name(person.team)
        if members[team] == {team}:
            person, team = Person(person.name, None), None
        elif team in users:
            clashes.append(row)
        people.setdefault((user, team), person)
    findings.flag(np.array(clashes, int), "bad_name", "A team has a user's name", "Rename it.")
    return list(people.values())
