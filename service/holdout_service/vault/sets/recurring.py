"""Columns that name a person or a document in several rows, which are then not independent."""

import re

import polars as pl

from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service import splits
from holdout_service.frames import Layout, names
from holdout_service.vault.sets.hiding import Choices
from holdout_service.vault.sets.questions import Questions
from holdout_service.vault.sets.settings import SealSettings

_PERSON = (
    "patient|subject|subj|person|participant|user|customer|cust|client|individual|respondent|"
    "speaker|author|writer|reviewer|student|pupil|member|employee|worker|driver|player|donor|"
    "household|family|account|animal"
)
_DOCUMENT = (
    "document|doc|article|paper|book|report|story|passage|thread|conversation|dialog|dialogue|"
    "video|clip|recording|study|scan|slide|session|visit|encounter|admission|case|group"
)
_NUMBERED = "id|ids|no|nr|nbr|num|number|code|key|name|uid|uuid|guid|hash|idx|index|#"
_OF_A_PERSON = re.compile(rf"({_PERSON})({_NUMBERED})?|(id)({_PERSON})|mrn|ssn|email|(full)?name")
_OF_A_DOCUMENT = re.compile(rf"({_DOCUMENT})({_NUMBERED})?|(id)({_DOCUMENT})|[hpsu]id")
_HAS_A_NUMBER = re.compile(rf".*({_NUMBERED})")
# Alone, these words as often head a category or a count, such as a trial's arm or a song's key.
_VAGUE = frozenset(
    {
        *("group", "case", "visit", "session", "study", "admission", "story", "family"),
        *("household", "account", "animal", "key", "row", "index", "idx"),
    }
)
_CATEGORY = re.compile(
    r"(type|category|cat|class|label|status|state|gender|sex|kind|level|country|region|language|"
    r"colou?r|currency|year|month|day|weekday|season)id$"
)
_FEWEST_NAMES = 4  # A `member` or a `student` with fewer values is a yes or a no.
_MOST_OFFERED = 5


def recurring_columns(table: pl.DataFrame) -> list[str]:
    """The columns that are named like an id, a person or a document, and whose values recur.

    Those of people come first, and then those with the most values.

    >>> table = pl.DataFrame({"PatientID": list("aabbcc"), "patient_age": [1, 1, 2, 2, 3, 3]})
    >>> recurring_columns(table)
    ['PatientID']
    """
    found = {}
    for column in table:
        if not _names_something(column):
            continue
        keys = splits.group_keys(column).drop_nulls()
        distinct = keys.n_unique()
        is_numbered = _HAS_A_NUMBER.fullmatch(names.fold(column.name))
        is_material = len(keys) - distinct > most_leaked(table.height)
        if is_material and distinct >= (2 if is_numbered else _FEWEST_NAMES):
            found[column.name] = not _names_a_person(column.name), -distinct
    return sorted(found, key=found.__getitem__)


def _names_a_person(name: str) -> bool:
    return bool(_OF_A_PERSON.fullmatch(_plain(name)))


def _plain(name: str) -> str:
    return re.sub(r"[\s.]", "", names.fold(name))


def _names_something(column: pl.Series) -> bool:
    name = _plain(column.name)
    is_named = names.suggests_id(column.name) or _OF_A_DOCUMENT.fullmatch(name)
    if not (is_named or _names_a_person(name)) or name in _VAGUE or _CATEGORY.search(name):
        return False
    if column.dtype.is_float():
        return bool((column.fill_nan(None) % 1 == 0).all())
    return column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum)


def check_recurring(
    settings: SealSettings,
    layout: Layout,
    table: pl.DataFrame,
    choices: Choices,
    questions: Questions,
    *,
    is_split: bool,
) -> None:
    """Ask which recurring column of `table` is the group, unless that is settled."""
    if settings.time:
        return
    # A row's own id recurs only where two files each number their rows.
    own_id = layout.id_columns if len(layout.id_columns) == 1 else ()
    if not (recurring := [name for name in recurring_columns(table) if name not in own_id]):
        return
    if layout.group:
        if layout.group in table.columns:
            _check_wider(table, recurring, table[layout.group], choices, questions)
        return
    fact = f"Rows share values of {listing(map(repr, recurring))}."
    if settings.group is False:
        questions.note("groups_not_kept", f"{fact} The sealer chose to treat them as independent.")
        return
    if is_split:
        harm = "a model can learn it in training and recognise it in the test rows"
        together, by_time = "to keep its rows in one part", "to cut by time"
    else:
        harm = "intervals are too narrow, and leak checks cannot find it in training data"
        together, by_time = "to count its rows as one", "if the same ones run through all periods"
    questions.ask(
        "groups_not_kept",
        f"{fact} If a value is one person or document, {harm}.",
        *(Option("group", name, together) for name in recurring[:_MOST_OFFERED]),
        Option("time", None, by_time),
        Option("group", False, "if the rows are independent"),
    )


def _check_wider(
    table: pl.DataFrame,
    recurring: list[str],
    groups: pl.Series,
    choices: Choices,
    questions: Questions,
) -> None:
    """Grouping by scan does not keep a patient's scans together."""
    if _names_a_person(groups.name):
        return
    for name in filter(_names_a_person, recurring):
        pairs = pl.DataFrame(
            {"group": splits.group_keys(groups), "person": splits.group_keys(table[name])}
        )
        pairs = pairs.drop_nulls().unique()
        if pairs["group"].is_duplicated().any() or pairs["person"].is_unique().all():
            continue
        fact = f"Several groups of {groups.name!r} share a value of {name!r}."
        if name in choices.keep:
            questions.note("groups_not_kept", f"{fact} The sealer chose the smaller groups.")
        else:
            questions.ask(
                "groups_not_kept",
                f"{fact} If that is one person, those groups are not independent.",
                Option("group", name, "to make each person one group"),
                Option("keep", name, "if the groups are independent"),
            )
        return
