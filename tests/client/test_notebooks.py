"""What a notebook shows, as an HTML parser reads it."""

from html.parser import HTMLParser

from tests.support.data import LABELS, predictions, score

MARKUP = '<b title="x">R&D</b>'


class Shown(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += f"{data}\n"


def test_users_text_stays_text(sqlite_vault, name):
    labels = {key: MARKUP if label else "plain" for key, label in LABELS.items()}
    sealed = sqlite_vault.seal(name, labels, metrics=["accuracy"])
    first = sealed.freeze({MARKUP: MARKUP}, name=MARKUP, note=MARKUP)
    second = sealed.freeze({"model": "m"}, supersedes=first, reason=MARKUP)
    results = [sealed.submit(spec, labels) for spec in (first, second)]

    for thing in (sealed, first, sealed.spec(second), *results, sealed.leaderboard()):
        shown = Shown(thing)
        assert MARKUP in shown.text
        assert "b" not in shown.tags


def test_a_result_shows_its_interval_its_look_and_what_it_corrects(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    first = sealed.submit(sealed.freeze({"try": 1}), predictions(40))
    fixed = sealed.freeze({"try": 2}, supersedes=first.spec, reason="Rows were shuffled.")
    result = sealed.submit(fixed, predictions(10))

    text = Shown(result).text
    assert f"accuracy\n{result.scores['accuracy']}\n{first.scores['accuracy']}\n" in text
    assert "look 2, 18 left" in text
    assert "Rows were shuffled." in text


def test_a_withheld_result_says_why(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"], release="deferred")
    shown = Shown(sealed.submit({"model": "m"}, predictions(10), freeze=True))
    assert "withheld until the reveal" in shown.text
    assert "table" not in shown.tags


def test_a_shared_sets_board_and_a_comparison_print_plainly(sqlite_vault, name):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    assert "Nothing has been scored" in str(sealed.leaderboard())
    worse, better = (score(sealed, wrong, name=f"w{wrong}") for wrong in (40, 10))

    _, header, first, *_ = map(str.split, str(sealed.leaderboard()).splitlines())

    assert header[:4] == ["rank", "spec", "hash", "accuracy"]
    assert (first[0], first[1], first[3]) == ("1", "w10", "0.900")
    assert "+0.300" in str(sealed.compare(better.spec, worse.spec))
