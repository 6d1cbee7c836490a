"""The same entities get seqeval's score in every tagging scheme and layout of a file."""

import json
import random

import pytest
from seqeval.metrics import f1_score

from holdout_service import datasets
from tests.datasets.helpers import LIMITS, predict, refusal, seal, value
from tests.support.messages import codes, options

# The tags of an entity's first, middle and last token, and of one that stands alone.
SCHEMES = {
    "IOB2": ("B-{}", "I-{}", "I-{}", "B-{}"),
    "BILOU": ("B-{}", "I-{}", "L-{}", "U-{}"),
    "BMES": ("B-{}", "M-{}", "E-{}", "S-{}"),
    "BMEWO": ("B-{}", "M-{}", "E-{}", "W-{}"),
    "underscores": ("B_{}", "I_{}", "I_{}", "B_{}"),
    "lower case": ("b-{}", "i-{}", "i-{}", "b-{}"),
    "mark last": ("{}-B", "{}-I", "{}-I", "{}-B"),
    "bare kinds": ("{}",) * 4,
    "no kinds": ("B", "I", "I", "B"),
    "BMES without kinds": ("B", "M", "E", "S"),
}


def tagged(scheme, seed):
    """Ten sentences of eight tokens, each with two entities. Seeds differ in a few of them."""
    first, middle, last, alone = SCHEMES[scheme]
    same, own = random.Random(0), random.Random(seed)
    sentences = []
    for _ in range(10):
        tags = []
        for kind in same.choices(["PER", "LOC"], k=2):
            length = same.randint(1, 3)
            length = own.randint(1, 3) if own.random() < 0.4 else length
            marks = [alone] if length == 1 else [first, *[middle] * (length - 2), last]
            tags += [mark.format(kind) for mark in marks] + ["O"] * (4 - length)
        sentences.append(tags)
    return sentences


def conll(*columns, separator=" ", top=""):
    blocks = (
        "".join(
            separator.join([f"w{n}", *tags]) + "\n"
            for n, tags in enumerate(zip(*sentence, strict=True))
        )
        for sentence in zip(*columns, strict=True)
    )
    return (top + "\n".join(blocks)).encode()


def token_table(sentences):
    lines = (f"{n},word,{tag}\n" for n, tags in enumerate(sentences) for tag in tags)
    return ("sentence_id,word,tag\n" + "".join(lines)).encode()


LAYOUTS = {
    "CoNLL": conll,
    "CoNLL with tabs": lambda tags: conll(tags, separator="\t", top="-DOCSTART- -X- -X- O\n\n"),
    "CoNLL with a header": lambda tags: conll(tags, separator="\t", top="word\ttag\n"),
    "CoNLL with commas": lambda tags: conll(tags, separator=","),
    "a row for each token": token_table,
    "a line for each sentence": lambda tags: "".join(" ".join(s) + "\n" for s in tags).encode(),
    "JSON": lambda tags: json.dumps({f"s{n}": s for n, s in enumerate(tags)}).encode(),
}
EXPECTED = f1_score(tagged("IOB2", 1), tagged("IOB2", 2))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_and_layout_gives_seqevals_score(scheme, layout):
    labels, predictions = (LAYOUTS[layout](tagged(scheme, seed)) for seed in (1, 2))

    sealed = seal(labels, "entity_f1")

    assert 0.3 < EXPECTED < 0.9
    assert sealed.layout.rows == 10
    assert value(sealed, predictions) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("layout", ["CoNLL", "JSON"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_tags_are_known_without_a_metric(scheme, layout):
    sealed = seal(LAYOUTS[layout](tagged(scheme, 1))).layout

    assert (sealed.task, sealed.rows) == ("spans", 10)


@pytest.mark.parametrize("classes", ["S M L", "size-S size-M size-L", "type_B type_E", "O B"])
def test_classes_that_are_spelled_like_tags_stay_classes(classes):
    lines = (f"{n // 3},{name}\n" for n, name in enumerate(classes.split() * 6))

    sealed = seal(("site_id,y\n" + "".join(lines)).encode(), group="site_id").layout

    assert sealed.classes == tuple(sorted(classes.split()))


def test_of_two_columns_of_tags_the_sealer_names_one_and_the_other_is_no_input():
    data = conll(tagged("IOB2", 1), tagged("IOB2", 2))

    assert options(refusal(seal, data)) == [("target", "#2"), ("target", "#3")]
    labels = seal(data, targets=("#2",))
    assert value(labels, data) == pytest.approx(EXPECTED)
    assert value(labels, data, column="#2") == 1
    assert datasets.read_inputs(data, labels, datasets.LabelOptions(), LIMITS)[0].columns == [
        "tokens"
    ]
    table = datasets.read_labelled_table(data, datasets.LabelOptions(targets=("#2",)), LIMITS)
    assert datasets.inputs_from_table(table, labels).columns == ["tokens"]


def test_conll_2003_has_its_entities_beside_its_chunks():
    data = b"EU NNP B-NP B-ORG\nrejects VBZ B-VP O\n\nNew York NNP B-NP B-LOC\n" + (
        b"is VBZ B-VP O\n" * 9
    )

    labels = seal(data)

    assert labels.answers.truth.values.list.first().to_list() == ["B-ORG", "B-LOC"]
    inputs, _ = datasets.read_inputs(data, labels, datasets.LabelOptions(), LIMITS)
    assert inputs["tokens"].list.first().to_list() == ["EU", "New York"]
    assert seal(data, targets=("#3",)).answers.truth.values[0].to_list() == ["B-NP", "B-VP"]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (conll(tagged("IOB2", 1)).replace(b"\n\n", b"\n"), "mixed_tags"),
        (b"id,tag\na,B-PER\nb,I-PER\nc,O\n", "no_sentences"),
        (conll(tagged("bare kinds", 1)).replace(b"\n\n", b"\n"), "mixed_tags"),
    ],
    ids=range(3),
)
def test_tokens_that_show_no_sentences_are_refused(data, code):
    assert codes(refusal(seal, data, "entity_f1")) == [code]


@pytest.mark.parametrize(
    ("tags", "code"), [("LABEL_1 LABEL_0", "not_a_tag"), ("B-PER PAD", "mixed_tags")]
)
def test_what_a_model_has_in_place_of_tags_is_refused(tags, code):
    labels = seal(b"B-PER O\nO B-PER\n")

    assert codes(refusal(predict, labels, f"{tags}\n{tags}\n".encode())) == [code]


@pytest.mark.parametrize("tags", ["B-PERSON O B-LOC", "B-P O B-LOC", "B-NAME O B-GPE", "B O B"])
def test_kinds_under_other_names_are_refused(tags):
    labels = seal(b"B-PER O B-LOC\nO B-PER O\n")

    assert codes(refusal(predict, labels, f"{tags}\n{tags}\n".encode())) == ["unknown_kind"]


def test_a_further_kind_is_a_wrong_answer():
    labels = seal(b"B-PER O B-LOC\nO B-PER O\n")
    predictions = predict(labels, b"B-PER B-MISC O\nB-PERCENT b-per O\n")

    assert "unknown_kind" in codes(predictions.notes)


def test_sentences_as_labels_are_a_text_task():
    answers = {f"q{n}": f"She sells {n} eggs a day. #### {n}" for n in range(20)}
    assert seal(json.dumps(answers).encode()).layout.task == "text"


def test_other_sequences_are_not_taken_for_sets_of_classes():
    assert codes(refusal(seal, b'{"a": [0, 3, 4, 0], "b": [0, 0, 1], "c": [5]}')) == ["task"]
