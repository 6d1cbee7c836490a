"""Text in any script gets the score that its field's tools give."""

import json
import random
import re
import sys
import unicodedata

import jiwer
import numpy as np
import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

import holdout
from holdout_service.tasks.text import tokenizers
from tests.datasets.helpers import refusal, seal, value
from tests.metrics.oracles import as_in_squad, word_f1
from tests.support.messages import codes, options

WORDS = {
    "Chinese": "我们 今天 在 图书馆 看 一本 很 有趣 的 书 ， GPU 2024 年",
    "Japanese": "私 は 今日 図書館 で とても 面白い 本 を 読みました 、 コーヒー GPU",
    "Thai": "ฉัน อ่าน หนังสือ ที่ ห้องสมุด วันนี้ สนุก มาก และ กาแฟ",
    "Khmer": "ខ្ញុំ អាន សៀវភៅ នៅ បណ្ណាល័យ ថ្ងៃនេះ",
    "Korean": "나는 오늘 도서관에서 아주 재미있는 책을 읽었습니다 커피를 마시고",
    "Russian": "Я сегодня читал очень интересную книгу в библиотеке, 2024",
    "English": "The reader found a very funny book at the library, today",
}
UNSPACED = ["Chinese", "Japanese", "Thai", "Khmer"]


def corpus(language, rows=12, separator=None):
    """References, and answers with a fifth of their words changed."""
    rng, words = random.Random(0), WORDS[language].split()
    separator = separator or ("" if language in UNSPACED else " ")
    references = [rng.choices(words, k=9) for _ in range(rows)]
    answers = [[w if rng.random() < 0.8 else rng.choice(words) for w in r] for r in references]
    return [[separator.join(text) for text in texts] for texts in (references, answers)]


def file(texts):
    return json.dumps({f"r{n}": text for n, text in enumerate(texts)}).encode()


def by_character(text):
    """Spaces around each letter and mark of these scripts, which are known here by name."""
    scripts = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "KHMER")
    cut = (f" {c} " if unicodedata.name(c).startswith(scripts) else c for c in text)
    return " ".join("".join(cut).split())


def without_punctuation(text, gap=""):
    return "".join(gap if unicodedata.category(c).startswith("P") else c for c in text)


@pytest.mark.parametrize(
    ("language", "tokenizer", "arguments"),
    [
        ("Chinese", "zh", {"trg_lang": "zh"}),
        ("Japanese", "ja-mecab", {"trg_lang": "ja"}),
        pytest.param("Korean", "ko-mecab", {"trg_lang": "ko"}, marks=pytest.mark.heavy),
        ("Thai", "char", {"tokenize": "char"}),
        ("Khmer", "char", {"tokenize": "char"}),
        ("Russian", "13a", {}),
        ("English", "13a", {}),
    ],
)
def test_bleu_is_sacrebleus_for_the_language(language, tokenizer, arguments):
    references, answers = corpus(language)
    expected = sacrebleu.BLEU(**arguments).corpus_score(answers, [references]).score

    labels = seal(file(references), "bleu")

    assert labels.layout.own["tokenizer"] == tokenizer
    assert 20 < expected < 95
    assert value(labels, file(answers)) == pytest.approx(expected, abs=1e-9)
    assert value(labels, file(references)) == pytest.approx(100)


class AnyScript:
    def tokenize(self, text):
        return by_character(without_punctuation(text.lower(), " ")).split()


@pytest.mark.parametrize("language", WORDS)
def test_each_character_of_a_script_without_spaces_is_a_word(language):
    references, answers = corpus(language)
    pairs = list(zip(references, answers, strict=True))
    rouge = RougeScorer(["rougeL"], tokenizer=None if language == "English" else AnyScript())

    def squad_words(text):
        return by_character(without_punctuation(as_in_squad(text)))

    expected = {
        "wer": jiwer.wer(*([*map(by_character, texts)] for texts in (references, answers))),
        "token_f1": np.mean([word_f1(*map(squad_words, pair)) for pair in pairs]),
        "rouge_l": np.mean([rouge.score(*pair)["rougeL"].fmeasure for pair in pairs]),
    }

    for metric, wanted in expected.items():
        labels = seal(file(references), metric)
        assert labels.layout.own["tokenizer"] == ("char" if language in UNSPACED else None)
        assert 0.05 < wanted < 0.95
        assert value(labels, file(answers)) == pytest.approx(wanted, abs=1e-9), metric


def test_a_quotation_in_another_script_changes_no_definition():
    references = [*corpus("English", rows=60)[0], "大元通制"]

    assert seal(file(references), "token_f1").layout.own["tokenizer"] is None
    assert seal(file(references), "bleu").layout.own["tokenizer"] == "13a"


@pytest.mark.parametrize(
    "rows", [{"Chinese": 9, "Thai": 3}, {"English": 9, "Chinese": 3}, {"Chinese": 9, "Japanese": 3}]
)
def test_bleu_asks_where_scripts_are_mixed(rows):
    data = file([text for language, count in rows.items() for text in corpus(language, count)[0]])

    assert codes(refusal(seal, data, "bleu")) == ["mixed_scripts"]
    assert seal(data, "bleu", tokenizer="zh").layout.own["tokenizer"] == "zh"
    assert seal(data, "wer").layout.own["tokenizer"] == "char"


@pytest.mark.parametrize("language", ["Chinese", "Thai"])
def test_text_that_is_already_cut_into_words_gets_a_question(language):
    references, answers = corpus(language, separator=" ")

    asked = options(refusal(seal, file(references), "wer"))

    assert asked == [("tokenizer", "13a"), ("tokenizer", "char")]
    labels = seal(file(references), "wer", tokenizer="13a")
    assert value(labels, file(answers)) == pytest.approx(jiwer.wer(references, answers))


@pytest.mark.parametrize(
    ("normalisation", "expected"), [(None, [0, 1, 1, 1]), ("none", [0, 0.4, 1, 1])]
)
def test_token_f1_is_squads_unless_another_normalisation_is_given(normalisation, expected):
    labels, answers = file(["The Eiffel Tower"] * 2), file(["Eiffel tower."] * 2)
    metrics = ("exact_match", "token_f1", "squad_exact_match", "squad_f1")

    found = [value(seal(labels, name, normalisation=normalisation), answers) for name in metrics]

    assert found == pytest.approx(expected)


def test_answers_that_are_all_printed_lists_are_read_as_the_labels_would_be():
    labels = seal(file(["Paris", "Rome"]), "exact_match")

    assert value(labels, b"id,y\nr0,['Paris']\nr1,['Oslo']\n") == 0.5


def test_without_mecab_nothing_is_sealed_or_spent(sqlite_vault, name, monkeypatch):
    references, answers = map(file, corpus("Japanese"))
    test_set = sqlite_vault.seal(name, references, metrics="bleu")
    spec = test_set.freeze({"model": "any"})
    monkeypatch.setitem(sys.modules, "MeCab", None)  # as if it were not installed

    with pytest.raises(holdout.HoldoutError, match=re.escape(tokenizers.MECAB_EXTRA)):
        test_set.submit(spec, answers)
    with pytest.raises(holdout.InvalidFile) as asked:
        sqlite_vault.seal(f"{name}-2", references, metrics="bleu")

    assert test_set.refresh()["looks_left"] == 20
    assert options(asked.value) == [("tokenizer", "char")]
    by_characters = sqlite_vault.seal(f"{name}-2", references, metrics="bleu", tokenizer="char")
    assert by_characters.info["tokenizer"] == "char"
    assert sqlite_vault.seal(f"{name}-3", references, metrics="wer").info["tokenizer"] == "char"
