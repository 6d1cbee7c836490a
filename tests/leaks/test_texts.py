"""Test texts inside training data, and honest texts that only look like them."""

import json
import random
from itertools import accumulate

import polars as pl
import pytest

from holdout_service.splits import Columns, find_leaks
from tests.leaks.exam import heavy_but
from tests.splitting.tables import sentences

QUESTIONS = [f"{text.capitalize()}, isn’t it?" for text in sentences(400)]
TEST, HONEST = QUESTIONS[:100], QUESTIONS[100:]
RULES = "You are a careful assistant, who thinks step by step and answers in one short sentence."


def chat(text):
    return [{"role": "system", "content": RULES}, {"role": "user", "content": text}]


def leaks_of(train, test, column="prompt", **options):
    frames = pl.DataFrame({column: train}), pl.DataFrame({"question": test})
    return find_leaks(*frames, Columns(text="question"), **options)


def rows_of(leaks):
    return sorted(row for finding in leaks.findings for row in finding.rows)


WRAPPINGS = {
    "a template": lambda text: f"{RULES}\nQuestion: {text}\nAnswer:",
    "messages": chat,
    "messages as JSON": lambda text: json.dumps(chat(f"Q:\n{text}")),
    "a record": lambda text: {"turns": [{"parts": [{"text": text.upper()}]}], "count": 1},
    "tokens": str.split,
}


@pytest.mark.parametrize("column", ["question", "anything"])
@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_each_row_that_holds_a_test_text_is_found_and_no_other(wrap, column):
    leaks = leaks_of(list(map(wrap, HONEST + TEST[:40])), TEST, column)
    assert (rows_of(leaks), leaks.leaked) == (list(range(301, 341)), 40)


@pytest.mark.parametrize("wrap", [WRAPPINGS["a template"], chat])
def test_test_texts_may_have_a_template_of_their_own(wrap):
    assert leaks_of(HONEST + TEST[:40], list(map(wrap, TEST))).leaked == 40
    assert leaks_of(list(map(wrap, HONEST)), list(map(wrap, TEST)), "question").leaked == 0


SLOTS = {
    "sums": lambda a, b: f"What is {a} plus {b}?",
    "signs": lambda a, b: f"Work out {a // 2} {'+-'[a % 2]} {b}, and give only the number.",
    "far apart": lambda a, b: f"Take case {a}. {RULES} {RULES} Give its measure {b % 9}, {b // 9}.",
    "prefixes": lambda a, b: f"What is the capital of country {a * 60 + b}?",
    "Chinese": lambda a, b: f"小明有{a}个苹果，又买了{b}个，一共有几个？",
}


@pytest.mark.parametrize("kind", heavy_but(["sums", "Chinese"], SLOTS))
def test_other_texts_from_one_template_are_no_leak_and_the_same_ones_are(kind):
    text = SLOTS[kind]
    pairs = random.Random(0).sample([(a, b) for a in range(60) for b in range(60)], 1500)
    test, honest = [text(*pair) for pair in pairs[:200]], [text(*pair) for pair in pairs[200:]]
    assert leaks_of(honest, test, "question").leaked == 0
    prompts = [f"Q: {question} A: {row}" for row, question in enumerate(honest + test[:50])]
    leaks = leaks_of(prompts, test)
    assert (rows_of(leaks), leaks.leaked) == (list(range(1301, 1351)), 50)


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 31), marks=pytest.mark.heavy)])
def test_short_phrases_that_recur_in_any_corpus_are_no_leak(seeds):
    words = " ".join(sentences(30)).split()
    odds = list(accumulate(rank**-1.5 for rank in range(1, len(words) + 1)))
    for seed in seeds:
        rng = random.Random(seed)
        texts = [
            " ".join(rng.choices(words, cum_weights=odds, k=rng.choice([1, 2, 3, 4, 30])))
            for _ in range(3000)
        ]
        leaks = leaks_of(texts[500:], texts[:500], "question")
        assert (leaks.leaked, leaks.notes[-1].code) == (0, "alike_by_chance"), seed


def test_contained_texts_are_those_that_a_plain_search_finds():
    rng = random.Random(0)
    words = " ".join(sentences(3)).split()
    corpus = [rng.choices(words, k=rng.randint(0, 60)) for _ in range(200)]
    cut = [text[start : start + 8] for text in corpus for start in [rng.randrange(50)]]
    test = [" ".join(text) for text in cut if len(text) == 8]
    test += [" ".join(rng.sample(text.split(), 8)) for text in test]
    train = [" ".join(["<", *text]) for text in corpus]

    leaks = leaks_of(train, test)
    assert leaks.leaked == sum(any(text in row for row in train) for text in test) > 50
    assert rows_of(leaks) == [n for n, row in enumerate(train, 1) if any(t in row for t in test)]


def test_a_sets_own_rows_in_a_template_are_no_leak():
    given = pl.DataFrame({"question": HONEST + TEST[:5]})
    prompts = [f"{RULES} {text}" for text in HONEST + TEST[:7]]
    assert leaks_of(prompts[:-2], TEST, given=given).leaked == 0
    assert leaks_of(prompts, TEST, given=given).leaked == 2


@pytest.fixture(scope="module")
def quiz(_vault_on):
    inputs = pl.DataFrame({"id": range(100), "question": TEST})
    labels = pl.DataFrame({"id": range(100), "y": [0, 1] * 50})
    return _vault_on("sqlite").seal("a-quiz-that-leaks", labels, inputs=inputs)


LEAKY = HONEST[:50] + TEST[:20]


@pytest.mark.parametrize(
    "file",
    [
        "\n".join(json.dumps({"messages": chat(text)}) for text in LEAKY).encode(),
        pl.DataFrame({"messages": list(map(chat, LEAKY))}),
        pl.DataFrame({"prompt": [f'Say "yes":\n{text}' for text in LEAKY], "reply": "yes"})
        .write_csv()
        .encode(),
        "\n".join(
            f'Well, "{text}"' + ", so" * (row % 3) for row, text in enumerate(LEAKY)
        ).encode(),
        "\n".join(LEAKY).encode(),
    ],
    ids=["JSON Lines", "Parquet", "CSV", "a corpus", "a corpus with one comma a line"],
)
def test_through_the_vault_whatever_the_file(quiz, file):
    leaks = quiz.leaks(file)
    assert (leaks.leaked, leaks.rows) == (20, list(range(51, 71)))


def test_a_text_may_run_over_the_lines_of_a_corpus(quiz):
    words = " ".join(LEAKY).split()
    lines = [" ".join(words[start : start + 9]) for start in range(0, len(words), 9)]
    assert quiz.leaks("\n".join(lines).encode()).leaked == 20


def test_no_leak_is_said_only_if_every_check_ran(quiz):
    only_ids = quiz.leaks(pl.DataFrame({"id": range(500, 600)}))
    assert only_ids.unchecked == ["duplicate_rows", "near_duplicate_text", "contained_text"]
    assert "No leak" not in str(only_ids)
    assert "No leak" in str(quiz.leaks(pl.DataFrame({"id": range(100, 400), "question": HONEST})))


@pytest.mark.parametrize("as_conll", [False, True])
def test_rows_of_tokens_are_joined_and_each_is_listed(sqlite_vault, name, as_conll):
    def tokens(texts):
        return [
            (f"{text[:9]}{len(text)}", word, "O" if place % 4 else "B-PER")
            for text in texts
            for place, word in enumerate(text.split())
        ]

    def table(rows):
        return pl.DataFrame(rows, schema=["sentence_id", "word", "tag"], orient="row")

    texts = sentences(30)
    test = table(tokens(texts[:10]))
    sealed = sqlite_vault.seal(name, test.drop("word"), inputs=test.drop("tag"), task="spans")
    if as_conll:
        blocks = ("".join(f"{word} {tag}\n" for _, word, tag in tokens([t])) for t in texts[9:])
        leaks = sealed.leaks("\n".join(blocks).encode())
    else:
        leaks = sealed.leaks(
            table(tokens(texts[9:]))
            .drop("sentence_id")
            .insert_column(0, pl.Series("sentence_id", [row // 12 for row in range(21 * 12)]))
        )
    assert (leaks.leaked, leaks.rows) == (1, list(range(1, 13)))


def test_gsm8k_in_a_template_is_found_and_its_other_questions_are_not(shared_data):
    questions = pl.read_ndjson(shared_data / "gsm8k" / "test.jsonl")["question"].to_list()
    test, honest = questions[:400], questions[400:]
    assert leaks_of(honest, test, "question").leaked == 0
    assert leaks_of([json.dumps(chat(text)) for text in honest + test[:100]], test).leaked == 100
