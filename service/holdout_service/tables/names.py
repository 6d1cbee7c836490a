"""How column names compare, and the names that people commonly give to each kind of column."""

import re
import unicodedata

from holdout.protocol.classes import LONGEST_NORMALISED

LONGEST = 10_000  # characters


def fold(name: str) -> str:
    """A name without its case, spaces and underscores.

    >>> fold("Patient ID") == fold("patient_id") == fold("PatientId")
    True
    """
    if len(name) > LONGEST_NORMALISED:
        return name
    if name.isascii() and name.isalnum():
        return name.lower()
    plain = unicodedata.normalize("NFKC", literal(name)).casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", plain.strip())


def is_pattern(name: str) -> bool:
    """Whether polars would take the name for a regular expression."""
    return name.startswith("^") and name.endswith("$")


def literal(name: str) -> str:
    """The name under which a frame can hold a column. Every name from a file passes here."""
    return f"{name}_" if is_pattern(name) else name


def folded(names: str) -> frozenset[str]:
    return frozenset(map(fold, names.split()))


DOCUMENT = folded(
    "document documents doc docs doc_id doc_ids docno document_id corpus_id "
    "item items item_id passage_id pid"
)
ID = folded("id ids key uid uuid guid qid idx index row file filename file_path image")
TARGET = folded(
    "y y_true y_test label labels target targets class classes category outcome truth "
    "ground_truth gold answer answers reference references tags ner_tags value "
    "expected"
)
PREDICTION = folded(
    "prediction predictions pred preds predicted y_pred y_hat predicted_label pred_label "
    "predicted_class prediction_text prediction_label hypothesis hyp output generated_text "
    ".pred .pred_class"
)
REPLY = folded(
    "response responses completion completions generation generations model_output model_answer "
    "model_response predicted_answer generated_answer llm_output llm_answer llm_response reply"
)
SCORE = folded(
    "p prob probs proba probability probabilities score scores y_score y_prob y_proba "
    "prediction_score"
)
TEXT = folded("text sentence question prompt review tweet message")
# What a model is given. Beside labels that are texts, a statement may be the answer reworded.
QUESTION = folded(
    "question questions prompt instruction input inputs problem query context passage premise "
    "article choices options endings tokens words source_text src"
)
STATEMENT = TEXT | folded("string hypothesis claim title content body")
ASIDE = folded("note notes comment comments remark remarks")

_HEADINGS = folded(
    "query text species sentiment diagnosis ref refs transcript transcription translation "
    "tag ner_tag"
)
_COMMON = ID | TARGET | PREDICTION | SCORE | DOCUMENT | _HEADINGS


def suggests_id(name: str) -> bool:
    """Whether the name is a usual one for ids.

    >>> [suggests_id(name) for name in ("ID", "user_id", "PassengerId", "valid")]
    [True, True, True, False]
    """
    return fold(name) in ID or bool(re.search(r"[\s_.-][Ii][Dd]$|[a-z]I[Dd]$", name))


def is_common(name: str) -> bool:
    return len(name) <= 40 and (fold(name) in _COMMON or suggests_id(name))


def is_index(name: str) -> bool:
    """Whether this is what pandas, R or pyarrow call a data frame's unnamed index."""
    return bool(re.fullmatch(r"|Unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_\d+__", name))
