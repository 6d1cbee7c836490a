"""A file that reads in two ways is asked about, and each answer gives that reading's score."""

import json
from dataclasses import dataclass, field
from functools import partial

import pytest

import holdout
from holdout_service import datasets
from holdout_service.messages import FileRefused
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, refusal, seal, value
from tests.support.messages import codes, refused_with


def lines(text):
    return rows(text, None)


@dataclass(frozen=True)
class Case:
    labels: bytes
    predictions: bytes
    metric: str
    value: float
    # The question's code, and the answer, for each file that raises one.
    of_labels: tuple[str, dict] | None = None
    of_predictions: tuple[str, dict] | None = None
    seal: dict = field(default_factory=dict)


COMMAS = lines("1,5; 2,25; 10,75")
QUOTES = b'index\tsentence\tlabel\n0\t"Stop now\t1\n1\tplain\t0\n2\tthe end"\t1\n3\tmore\t0\n'
GUESSES = b"index\tprediction\n0\t1\n1\t0\n2\t0\n3\t0\n"
THOUSANDS = b"id;y;seconds\na;1.250;0,5\nb;2.500;0,7\n"
PETS, TOTAL = lines("bird; cat; dog; cat; dog"), rows("good,1; bad,0; total,1")
SHUFFLED = rows("2,0; 0,1; 1,1", ",y")
PAIRS = b"Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t501\t602\tIt rains.\tRain.\n"
PAIRS += b"0\t733\t814\tWe sold it.\tWe ate.\n1\t925\t136\tShe won.\tShe came first.\n"
AS_COMMA, AS_POINT = {"decimal": "comma"}, {"decimal": "point"}

# fmt: off
CASES = {
    "decimal commas": Case(COMMAS, lines("1,5; 2,75; 10,75"), "mae", 1 / 6,
                           ("ambiguous_comma", AS_COMMA)),
    "numbers for ids": Case(COMMAS, lines("1,5; 2,75; 10,75"), "mae", 50 / 3,
                            ("ambiguous_comma", {"separator": "comma"})),
    "predictions with decimal commas": Case(lines("0.5; 1.25; 2.25"), lines("0,5; 1,25; 2,75"),
                                            "mae", 1 / 6, None, ("ambiguous_comma", AS_COMMA)),
    "numbered predictions": Case(lines("5; 25; 72"), lines("0,5; 1,25; 2,75"), "mae", 1,
                                 None, ("ambiguous_comma", {"separator": "comma"})),
    "a carriage return in a line": Case(b"a b c\nwe had tea\rand cake\nd e\n",
                                        b"a b c\nwe had tea and cake\nd x\n", "token_f1", 5 / 6),
    "a carriage return in a cell": Case(b"id\ty\na\ttea\rand cake\nb\tx y\n",
                                        rows("a,tea and cake; b,x z"), "token_f1", 0.75),
    "line ends in JSON and CSV": Case(b'{"a": "x\\r\\ny", "b": "p q"}',
                                      b'id,answer\na,"x\r\ny"\nb,p q\n', "exact_match", 1),
    "line ends in CSV and JSON": Case(b'id,answer\r\na,"x\r\ny"\r\nb,p q\r\n',
                                      b'{"a": "x\\r\\ny", "b": "p q"}', "exact_match", 1),
    "stray quotes": Case(QUOTES, GUESSES, "accuracy", 0.75,
                         ("ambiguous_quotes", {"quoting": "none"})),
    "a cell of three lines": Case(QUOTES, rows("0,1; 3,1", "index,y"), "accuracy", 0.5,
                                  ("ambiguous_quotes", {"quoting": "csv"})),
    "answers from a CSV writer": Case(b'["Rome, Italy", "Oslo"]', b'"Rome, Italy"\nOslo\n', "em",
                                      1, None, ("ambiguous_quotes", {"quoting": "csv"})),
    "answers in quotes": Case(b'["\\"Emma\\"", "Oslo"]', b'"Emma"\nOslo\n', "em", 1,
                              None, ("ambiguous_quotes", {"quoting": "none"})),
    "dialogue below a header": Case(b'reference\n"Go on\nhe said\nnow" or "never"\n',
                                    b'["x", "he said", "y"]', "em", 1 / 3),
    "points beside commas": Case(rows("a,1.25; b,2.5"), THOUSANDS, "mae", 0,
                                 None, ("ambiguous_number", AS_POINT)),
    "thousands beside commas": Case(THOUSANDS, rows("a,1250; b,2502"), "mae", 1,
                                    ("ambiguous_number", AS_COMMA)),
    "commas between semicolons": Case(b"id;y\na;1,255\nb;2\n", rows("a,1255; b,2"), "mae", 0,
                                      ("ambiguous_number", AS_POINT)),
    "amounts in JSON": Case(rows("a,1255; b,2345"), b'{"a": "$1,255", "b": "$2,345"}', "mae", 0,
                            None, ("ambiguous_number", AS_POINT)),
    "a text like a comment": Case(rows("yes,1; no,0; # winning,1; ok,0", "text,label"),
                                  lines("1; 0; 1; 1"), "accuracy", 0.75),
    "a comment with a comma": Case(rows("a,x; # fold 2, part 1; b,y; c,x"), rows("a,x; b,x; c,x"),
                                   "accuracy", 2 / 3, ("stray_rows", {"stray_rows": "skip"})),
    "an id called total": Case(TOTAL, rows("good,1; bad,0; total,0"), "accuracy", 2 / 3,
                               ("stray_rows", {"stray_rows": "keep"})),
    "a total that is off": Case(rows("a,1; b,2; Total,9"), rows("a,1; b,4"), "mae", 1,
                                ("stray_rows", {"stray_rows": "skip"})),
    "a prediction that adds up": Case(rows("a,1; b,2; total,9"), rows("a,1; b,2; total,3"), "mae",
                                      2, ("stray_rows", {"stray_rows": "keep"})),
    "empty lines at the end": Case(b"a b\nc d\n\n\n", b"a b\nc\n", "em", 0.5,
                                   ("stray_rows", {"stray_rows": "skip"})),
    "an empty last answer": Case(b"a b\nc d\n\n", b"a b\nc\n\n", "em", 2 / 3,
                                 ("stray_rows", {"stray_rows": "keep"})),
    "rows above the header": Case(lines("rows,2; id,y; a,1; b,2"), rows("a,1; b,4"), "mae", 1,
                                  ("rows_above_header", {"stray_rows": "skip"})),
    "a rare first class": Case(PETS, lines("cat; cat; dog; cat; dog"), "accuracy", 0.8,
                               ("ambiguous_header", {"header_rows": 0})),
    "a header like a class": Case(PETS, lines("cat; cat; cat; dog"), "accuracy", 0.75,
                                  ("ambiguous_header", {"header_rows": 1})),
    "a rare class above many": Case(lines("emu; " + "cat; dog; " * 20 + "cat"), b"cat\n" * 42,
                                    "accuracy", 0.5, ("ambiguous_header", {"header_rows": 0})),
    "a word above texts": Case(lines("Summary; a b; c d"), lines("Gist; a b; c"), "em", 0.5,
                               ("ambiguous_header", {"header_rows": 1}),
                               ("row_count", {"header_rows": 1})),
    "texts with a comma": Case(lines("Paris,France; Rome,Italy"), lines("Paris,France; Rome,NY"),
                               "em", 0.5, ("ambiguous_separator", {"separator": "none"})),
    "numbered answers": Case(b'["Paris", "Rome", "Oslo"]', lines("0,Paris; 1,Rome; 2,Bern"), "em",
                             2 / 3, None, ("ambiguous_separator", {"separator": "comma"})),
    "rows to sort": Case(lines("1; 1; 0"), SHUFFLED, "accuracy", 1,
                         None, ("row_order", {"row_order": "index"})),
    "rows as they stand": Case(lines("1; 1; 0"), SHUFFLED, "accuracy", 1 / 3,
                               None, ("row_order", {"row_order": "file"})),
    "rows of one patient": Case(rows("p1,1; p1,1; p2,0; p3,0", "patient_id,y"), lines("1; 1; 0; 1"),
                                "accuracy", 0.75, ("ambiguous_id", {"group": "patient_id"})),
    "the ids of a pair": Case(PAIRS, GUESSES[:-4], "accuracy", 2 / 3, seal={"target": "Quality"}),
    "Windows-1252": Case(rows("a,café; b,thé").decode().encode("cp1252"), rows("a,café; b,café"),
                         "accuracy", 0.5, ("encoding", {"encoding": "cp1252"})),
    "classes in Windows-1252": Case(rows("a,café; b,thé"), "id,y\na,café\nb,café".encode("cp1252"),
                                    "accuracy", 0.5),
    "answers in Windows-1252": Case(rows("a,café; b,thé"), "id,y\na,café\nb,thè".encode("cp1252"),
                                    "em", 0.5, None, ("encoding", {"encoding": "cp1252"})),
}
# fmt: on


def answered(call, question):
    """Call once to be asked, and again with the answer, which must be among those offered."""
    if question is None:
        return call()
    code, answer = question
    with pytest.raises((FileRefused, holdout.InvalidFile)) as refused:
        call()
    (problem,) = refused.value.problems
    assert problem.code == code
    assert answer in [{option.name: option.value} for option in problem.options]
    return call(**answer)


# One case for each option, which shows that its answer reaches the reader from the client.
SERVED = [
    "decimal commas",
    "numbered predictions",
    "stray quotes",
    "a prediction that adds up",
    "a word above texts",
    "rows to sort",
    "rows of one patient",
    "the ids of a pair",
    "answers in Windows-1252",
]


@pytest.mark.parametrize("key", [key for key in CASES if key not in SERVED])
def test_each_reading_gets_its_own_score(key):
    case = CASES[key]
    labels = answered(partial(seal, case.labels, case.metric), case.of_labels)

    score = answered(partial(value, labels, case.predictions), case.of_predictions)

    assert score == pytest.approx(case.value)


@pytest.mark.parametrize("key", SERVED)
def test_an_answer_reaches_the_vault_and_the_question_costs_no_look(sqlite_vault, name, key):
    case = CASES[key]
    options = {"metrics": case.metric, "digits": "full", **case.seal}
    test_set = answered(
        lambda **answer: sqlite_vault.seal(name, case.labels, **options, **answer), case.of_labels
    )
    spec = test_set.freeze({"model": "any"})

    result = answered(
        lambda **answer: test_set.submit(spec, case.predictions, **answer), case.of_predictions
    )

    assert [score.value for score in result.scores.values()] == [pytest.approx(case.value)]
    assert result.look == 1


def test_a_file_with_a_cut_byte_spends_nothing_and_the_mended_one_is_scored(sqlite_vault, name):
    answers = "".join(f"r{n},le café {n} est fermé\n" for n in range(20)).encode()
    test_set = sqlite_vault.seal(name, answers, metrics="exact_match")
    spec = test_set.freeze({"model": "any"})

    with pytest.raises(holdout.InvalidFile) as refused:
        test_set.submit(spec, answers[:-2] + b"\n")

    assert codes(refused.value) == ["encoding"]
    assert test_set.submit(spec, answers).scores["exact_match"].value == 1


def test_the_readers_questions_come_in_one_reply():
    data = rows('a,1; # see, above; b,"2; c,0"; d,1; total,7')

    assert codes(refusal(seal, data, "mae")) == ["ambiguous_quotes", "stray_rows"]


def test_a_named_encoding_leaves_a_file_in_unicode_alone():
    labels = seal(rows("a,café; b,thé"), encoding="cp1252")
    shards = rows("a,café"), "id,y\nb,thé\n".encode("cp1252")

    assert labels.layout.classes == ("café", "thé")
    assert value(labels, *shards, encoding="cp1252") == 1


@pytest.mark.parametrize(
    ("data", "code", "answer", "first"),
    [
        (b"id;x\n0;1.250\n1;3\n2;4\n3;5\n", "ambiguous_number", AS_COMMA, 1250),
        (QUOTES.replace(b"index", b"id"), "ambiguous_quotes", {"quoting": "none"}, '"Stop now'),
    ],
    ids=range(2),
)
def test_inputs_are_asked_about_too(data, code, answer, first):
    labels = seal(rows("0,1; 1,0; 2,1; 3,0"))

    refused = refusal(datasets.read_inputs, data, labels, datasets.LabelOptions(), LIMITS)
    inputs, _ = datasets.read_inputs(data, labels, datasets.LabelOptions(**answer), LIMITS)

    assert (codes(refused), inputs[0, 1]) == ([code], first)


def test_a_set_that_was_sealed_with_its_line_ends_compares_them_still():
    labels = seal(b'["x y", "z"]', "em")
    earlier = labels.layout.model_copy(update={"plain_line_ends": False})

    read = datasets.read_predictions([b'["x\\r\\ny", "z"]'], earlier, labels.ids, LIMITS)

    assert read.predicted.values[0] == "x\r\ny"


RECORDS = [{"id": 1, "y": 0}, {"id": 2, "y": 1}]
IMAGES = [{"id": 1, "file_name": "a.jpg"}]
BOXES = [{"image_id": 1, "category_id": 2, "bbox": [0, 0, 1, 1]}]


@pytest.mark.parametrize("task", [None, "ranking", "text", "multilabel"])
@pytest.mark.parametrize(
    ("document", "code", "words"),
    [
        (
            {"images": IMAGES, "annotations": BOXES, "categories": RECORDS},
            "nested_document",
            "COCO",
        ),
        ({"annotations": BOXES}, "nested_document", "COCO"),
        (BOXES, "nested_document", "COCO"),
        ({"videos": IMAGES, "clips": RECORDS}, "nested_document", "sections"),
        (
            {"version": "2", "database": {"a": {"y": 1}, "b": {"y": 0}}},
            "nested_document",
            "sections",
        ),
        ({"train": RECORDS, "test": RECORDS}, "several_tables", "parts"),
        ({"train": {"a": 1}, "dev": {"b": 0}}, "several_tables", "parts"),
    ],
    ids=range(7),
)
def test_a_nested_document_is_not_taken_for_rows(document, code, words, task):
    task = task or ("multiclass" if words == "COCO" else None)  # Or else it is a detection task.
    refused = refusal(seal, json.dumps(document).encode(), task=task)

    assert codes(refused) == [code]
    assert words in refused.message


def test_a_few_long_lists_are_not_taken_for_rows():
    data = json.dumps({"riddles": ["why so"] * 12, "solutions": ["just so"] * 12}).encode()

    assert refusal(seal, data, "em").problems[0].options[0].name == "target"
    assert seal(data, "em", targets=("solutions",)).layout.rows == 12


def test_a_query_without_hits_does_not_make_the_other_an_envelope():
    labels = seal(b"1 0 a 1\n2 0 b 1\n", "mrr")

    assert value(labels, b'{"1": [{"docid": "a", "score": 2}], "2": []}') == 0.5


def test_real_coco_files_are_refused_by_name_in_other_tasks(shared_data):
    files = sorted((shared_data / "coco").glob("*.json"))

    refusals = [refusal(seal, file.read_bytes(), task="text") for file in files]

    assert ["COCO" in refused.message for refused in refusals] == [True, True]


def test_a_column_of_nothing_but_empty_answers_is_refused():
    assert codes(refusal(seal, rows("a,; b,"), "em")) == ["unlabelled"]


def test_shards_that_match_by_position_must_follow_their_numbers(sqlite_vault, name, tmp_path):
    test_set = sqlite_vault.seal(name, [1.5, 2.5, 10.5], metrics="mae")
    shards = [tmp_path / f"part-{number}.txt" for number in (1, 2, 10)]
    for shard, number in zip(shards, (1.5, 2.5, 10.5), strict=True):
        shard.write_text(f"{number}\n")
    spec = test_set.freeze({"model": "any"})

    with refused_with(holdout.InvalidFile, cause="shard_order"):
        test_set.submit(spec, sorted(shards))

    assert test_set.submit(spec, shards).scores["mae"].value == 0
