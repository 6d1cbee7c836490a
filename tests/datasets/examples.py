"""Small label and prediction files with the score, or the refusal, that each pair must get."""

from dataclasses import dataclass, field


def rows(text, header="id,y"):
    """A file from rows that `;` ends."""
    lines = [header] * bool(header) + [row.strip() for row in text.split(";")]
    return "\n".join(lines).encode() + b"\n"


@dataclass(frozen=True)
class Example:
    name: str
    labels: bytes
    predictions: bytes
    metric: str
    value: float | None = None  # None where the predictions are refused
    problems: tuple[str, ...] = ()  # the refusal's codes
    mentions: tuple[str, ...] = ()  # words in its message
    note: str | None = None
    seal: dict = field(default_factory=dict)  # fields of LabelOptions, beside the metric
    also: tuple[str, ...] = ()  # the set's other metrics
    threshold: float | None = None
    column: str | None = None


ONE_ZERO_ONE = rows("1; 0; 1", None)
PEAR_FIG_PEAR = rows("pear; fig; pear", None)
PROBABILITIES = rows(".8; .3; .6", None)

# fmt: off
EXAMPLES = [
    Example("rows match by id and columns by name",
            rows("b,1; a,0; c,0"), rows("0,a; 1,b; 0,c", "y,id"), "accuracy", 1),
    Example("without ids rows match by position",
            ONE_ZERO_ONE, rows("1; 0; 0", None), "accuracy", 2 / 3),
    Example("without ids the counts must agree",
            ONE_ZERO_ONE, rows("0; 1; 0; 1", None), "accuracy", problems=("row_count",)),
    Example("all faults come in one reply",
            rows("a,cat; b,dog; c,cat"), rows("a,cat; b,dog; z,cat"), "accuracy",
            problems=("missing_ids", "unknown_ids"), mentions=("'c'", "'z'")),
    Example("repeats that agree count once",
            rows("a,1; b,0; c,1"), rows("a,1; a,1; b,1; c,0"), "accuracy", 1 / 3,
            note="repeats_collapsed"),
    Example("repeats that differ are refused",
            rows("a,1; b,0; c,1"), rows("a,1; a,0; b,1; c,0"), "accuracy",
            problems=("repeated_ids",)),
    Example("rounded ids are refused",
            rows("9007199254740992,1; 9007199254740993,0"),
            rows("9.007199254740992e15,1; 9.007199254740992e15,0"), "accuracy",
            problems=("missing_ids", "rounded_ids"), mentions=("spreadsheet",)),
    Example("an id with a zero fraction matches",
            rows("7,1; 8,0"), rows("8.0,0; 7.0,1"), "accuracy", 1, note="ids_respelled"),
    Example("lost leading zeros match one to one",
            rows("001,1; 002,0"), rows("1,1; 2,0"), "accuracy", 1, note="ids_respelled"),
    Example("lost leading zeros never choose between two ids",
            rows("001,1; 01,0"), rows("1,1; 01,0"), "accuracy",
            problems=("missing_ids", "unknown_ids")),
    Example("a data frame's index is dropped",
            rows("0,a,1; 1,b,0", ",id,y"), rows("0,b,0; 1,a,1", ",id,y"), "accuracy", 1),
    Example("extra columns are ignored with a note",
            rows("a,1; b,0"), rows("a,1,x; b,0,y", "id,y,remark"), "accuracy", 1,
            note="columns_ignored"),
    Example("a lone value column is the prediction",
            rows("a,1; b,2; c,3", "id,value"), rows("a,1; b,2; c,4", "id,pred"), "mae", 1 / 3),
    Example("several value columns need a choice",
            rows("a,1; b,2"), rows("a,1,2; b,2,4", "id,ridge,forest"), "mae",
            problems=("several_columns",), mentions=("column=",)),
    Example("the column option picks among several",
            rows("a,1; b,2"), rows("a,1,2; b,2,4", "id,ridge,forest"), "mae", 1.5,
            column="Forest"),
    Example("a lone column named for the other class is refused",
            rows("a,yes; b,no"), rows("a,.1; b,.8", "id,no"), "roc_auc",
            problems=("negative_class_column",)),
    Example("no word is null in a class or an id",
            rows("NA,None; null,NaN; nan,None"), rows("nan,None; NA,None; null,None"),
            "accuracy", 2 / 3, seal={"classes": ("None", "NaN")}),
    Example("a class matches by its spelling as a number",
            ONE_ZERO_ONE, rows("1.0; 0.0; 1.0", None), "accuracy", 1),
    Example("a class matches in another case",
            rows("a,cat; b,dog"), rows("a,CAT; b,Dog"), "accuracy", 1),
    Example("case never chooses between two classes",
            rows("a,cat; b,Cat; c,dog"), rows("a,CAT; b,Cat; c,dog"), "accuracy",
            problems=("unknown_classes",), seal={"classes": ("cat", "Cat", "dog")}),
    Example("yes is the positive class",
            rows("a,yes; b,no; c,yes"), rows("a,True; b,False; c,False"), "f1", 2 / 3),
    Example("unknown classes never score as zero",
            rows("low; mid; high", "y"), rows("0; 1; 2", None), "accuracy",
            problems=("unknown_classes",), mentions=("'high', 'low', 'mid'",)),
    Example("probability columns bind by class name",
            PEAR_FIG_PEAR, rows(".9,.1; .2,.8; .7,.3", "pear,fig"), "log_loss", 0.228393),
    Example("probabilities for accuracy alone need a threshold",
            ONE_ZERO_ONE, PROBABILITIES, "accuracy", problems=("needs_threshold",)),
    Example("a frozen threshold turns probabilities into classes",
            ONE_ZERO_ONE, PROBABILITIES, "accuracy", 1, threshold=0.5),
    Example("beside a probability metric the cut is above one half",
            ONE_ZERO_ONE, rows(".8; .5; .6", None), "accuracy", 1, also=("log_loss",)),
    Example("NaN and infinity are refused",
            ONE_ZERO_ONE, rows("NaN; .3; inf", None), "roc_auc", problems=("not_finite",)),
    Example("probabilities outside the unit interval are refused",
            ONE_ZERO_ONE, rows("1.2; .3; .6", None), "log_loss", problems=("not_a_probability",)),
    Example("a ranking metric takes any finite score",
            ONE_ZERO_ONE, rows("12; -3; 0.5", None), "roc_auc", 1),
    Example("an empty list is a value",
            rows('a,"x y"; b,""; c,"y"'), rows('a,"y x"; b,""; c,"y"'), "f1_micro", 1,
            seal={"task": "multilabel"}),
    Example("an empty line is an answer",
            b"Paris, France\n\nRome\n", b"Paris, France\n\nOslo\n", "exact_match", 2 / 3),
    Example("constant predictions have no correlation",
            rows("1; 2; 3", None), rows("5; 5; 5", None), "pearson",
            problems=("constant_predictions",)),
    Example("an empty file is refused",
            ONE_ZERO_ONE, b"", "accuracy", problems=("empty_file",)),
    Example("a header alone is refused",
            rows("a,1; b,0"), b"id,y\n", "accuracy", problems=("empty_file",)),
    Example("words past a run's sixth field and grades below 1 change nothing",
            b"1 0 a 2\n1 0 b -1\n2 0 a 1\n",
            b"1 Q0 b 1 9 my run\n1 Q0 a 2 8 my run\n2 Q0 a 1 1 my run\n", "mrr", 0.75),
]
# fmt: on
