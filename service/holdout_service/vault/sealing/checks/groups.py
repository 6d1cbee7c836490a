"""Columns that name a person or a document in several rows, which are then not independent."""

import re
from collections.abc import Sequence
from itertools import islice

import polars as pl

from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service import splits
from holdout_service.datasets import Layout
from holdout_service.ids.respelling import written_dates
from holdout_service.metrics import Ints
from holdout_service.splits.arrays import count_distinct, hashes
from holdout_service.splits.stacks import matching
from holdout_service.tables import names
from holdout_service.tasks import TASKS
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.settings import SealSettings

_PERSON = (
    "patient|subject|subj|person|participant|user|customer|cust|client|individual|respondent|"
    "speaker|author|writer|reviewer|student|pupil|member|employee|worker|driver|player|donor|"
    "household|hh|family|account|animal|mouse|pat|"
    # German, Dutch, French, Spanish, Portuguese, Italian, Russian, Chinese, Japanese and Korean.
    "patienten|proband|probanden|teilnehmer|kunde|kunden|benutzer|nutzer|haushalt|klant|"
    "gebruiker|patiënt|sujet|personne|utilisateur|paciente|paziente|sujeto|soggetto|persona|"
    "pessoa|participante|cliente|usu[aá]rio|utente|пациента?|клиента?|пользовател[ья]|"
    "患者|病人|受试者|被験者|用户|客户|顧客|ユーザー?|환자|고객|사용자"
)
_DOCUMENT = (
    "document|doc|article|paper|book|report|story|passage|thread|conversation|dialog|dialogue|"
    "video|clip|recording|study|scan|slide|session|visit|encounter|admission|case|group|"
    "dokument|documento|документа?|文档|文書|문서"
)
_NUMBERED = (
    "id|ids|no|nr|nbr|num|number|code|key|name|uid|uuid|guid|hash|idx|index|#|"
    "nummer|n[uú]m[eé]ro|c[oó]digo|номер|编号|番号|번호"
)
_OF_A_PERSON = re.compile(
    rf"({_PERSON})({_NUMBERED})?|({_NUMBERED})({_PERSON})|mrn|ssn|email|(full)?name"
)
_OF_A_DOCUMENT = re.compile(rf"({_DOCUMENT})({_NUMBERED})?|(id)({_DOCUMENT})|[ehpsu]id")
_OTHER_ID = re.compile(r"(?i:id[\s_.-].+|unique_?id)|.+([^ -~]|[a-z]G?U?U)ID|.+编号")
_HAS_A_NUMBER = re.compile(rf".*({_NUMBERED})")
# Alone, these words as often head a category or a count, such as a trial's arm or a song's key.
_VAGUE = frozenset(
    {
        *("group", "case", "visit", "session", "study", "admission", "story", "family"),
        *("household", "hh", "account", "animal", "mouse", "pat", "key", "row", "index", "idx"),
    }
)
_CATEGORY = re.compile(
    r"(type|category|cat|class|label|status|state|gender|sex|kind|level|country|region|language|"
    r"colou?r|currency|year|month|day|weekday|season)id$"
)
_FEWEST_NAMES = 4  # A `member` or a `student` with fewer values is a yes or a no.
_FEWEST_IDS = 10  # A `vendor_id` with fewer values is a category, and fills no three parts.
_FEWEST_CODES, _MOST_ROWS_A_CODE = 30, 50  # where the name does not tell
_NAMESAKES = 0.1  # the share of rows that may repeat a name by chance
_MOST_OFFERED, _MOST_TRIED = 5, 50
# Kappas. A measurement that decides the label does so for neighbouring values too.
_SAME_LABEL, _UNRELATED = 0.8, 0.4


def recurring_columns(table: pl.DataFrame) -> list[str]:
    """Return the columns that are named like an id, a person or a document, and whose values recur.

    Those of people come first, and then those with the most values.

    >>> table = pl.DataFrame({"PatientID": list("aabbcc"), "patient_age": [1, 1, 2, 2, 3, 3]})
    >>> recurring_columns(table)
    ['PatientID']
    """
    found = {}
    for column in table:
        if not _names_something(column):
            continue
        keys = hashes(column, splits.group_keys)
        keys = keys[keys != hashes(column.clear(1), splits.group_keys)]  # which are not empty
        distinct, name = count_distinct(keys), _plain(column.name)
        by_chance = _NAMESAKES * len(keys) if name in ("name", "fullname") else 0
        is_material = len(keys) - distinct > max(most_leaked(table.height), by_chance)
        if is_material and distinct >= _fewest_values(name, len(keys)):
            found[column.name] = not _names_a_person(column.name), -distinct
    return sorted(found, key=found.__getitem__)


def possible_groups(table: pl.DataFrame, layout: Layout) -> list[str]:
    # A row's own id recurs only where two files each number their rows.
    own_id = layout.id_columns if len(layout.id_columns) == 1 else ()
    return recurring_columns(splits.without(table, own_id))


def _fewest_values(name: str, rows: int) -> float:
    if name in _VAGUE:
        return max(_FEWEST_CODES, rows / _MOST_ROWS_A_CODE)
    if not (_names_a_person(name) or _OF_A_DOCUMENT.fullmatch(name)):
        return _FEWEST_IDS
    return 2 if _HAS_A_NUMBER.fullmatch(name) else _FEWEST_NAMES


def _codes_of_one_label(table: pl.DataFrame, ids: Sequence[str], classes: Ints) -> list[str]:
    """Return the columns of many arbitrary codes whose rows share their label, by any name."""
    features = splits.without(table, ids)
    samples = (column.drop_nulls().head(100) for column in features if column.dtype == pl.String)
    numbered = matching(samples, r"^\S*\d\S*$")
    coded = {c.name for c in numbered} - {c.name for c in written_dates(numbered)}
    candidates = (c for c in features if c.name in coded or c.dtype.is_integer())
    if not (tried := list(islice(filter(_has_many_repeats, candidates), _MOST_TRIED))):
        return []
    # Copies of a row share every value, and are kept together anyway.
    plain = [column for column in features if not column.dtype.is_nested()]
    is_first = pl.DataFrame(plain).hash_rows().is_first_distinct()
    found = []
    for column in tried:
        rows = is_first & column.is_not_null()
        same, neighbouring = splits.agreement_by_value(
            classes[rows.to_numpy()], column.filter(rows)
        )
        if same >= _SAME_LABEL and neighbouring < _UNRELATED:
            found.append(column.name)
    return found


def _has_many_repeats(column: pl.Series) -> bool:
    distinct, rows = column.n_unique(), column.count()
    return max(_FEWEST_CODES, rows / _MOST_ROWS_A_CODE) <= distinct <= rows / 2


def _names_a_person(name: str) -> bool:
    return bool(_OF_A_PERSON.fullmatch(_plain(name)))


def _plain(name: str) -> str:
    return re.sub(r"[\s.]", "", names.fold(name))


def _names_something(column: pl.Series) -> bool:
    name = _plain(column.name)
    is_named = names.suggests_id(column.name) or _OTHER_ID.fullmatch(column.name)
    is_named = is_named or _names_a_person(name) or _OF_A_DOCUMENT.fullmatch(name)
    if not is_named or _CATEGORY.search(name):
        return False
    if column.dtype.is_float():
        return bool((column.fill_nan(None) % 1 == 0).all())
    return column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum)


def check_groups(
    settings: SealSettings,
    layout: Layout,
    table: pl.DataFrame,
    choices: Choices,
    questions: Questions,
    *,
    is_split: bool,
    targets: Sequence[pl.Series] = (),
) -> None:
    """Ask which recurring column of `table` is the group, unless that is settled."""
    if settings.time:
        return
    recurring, how = possible_groups(table, layout), ""
    if targets and not (recurring or layout.group):
        classes = splits.classes_of(targets[0], continuous=TASKS[layout.task].is_continuous)
        recurring = _codes_of_one_label(table, layout.id_columns, classes)
        how = ", and then nearly always their label"
    if not recurring:
        return
    if layout.group:
        if layout.group in table.columns:
            _check_wider(table, recurring, table[layout.group], choices, questions)
        return
    fact = f"Rows share values of {listing(map(repr, recurring))}{how}."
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
    """Ask if a person has several groups: grouping by scan does not keep a patient together."""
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
