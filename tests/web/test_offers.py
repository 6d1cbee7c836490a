"""No page offers what would be refused, or hides what is allowed.

Each role follows every link and presses every button of a set's pages, in each of its states.
Whatever it is not offered is then asked of the API, which has to refuse.
"""

import random
import re
import secrets
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest

import holdout
from tests.support.media import zipped
from tests.support.scenes import table
from tests.web.offers import Page, buttons_in, crawl, press
from tests.web.visitors import Visitor
from tests.web.walking import SCRIPT

KINDS = {
    "shared": {},
    "competition": {"competition": True, "private": 0.5},
    "ladder": {"release": "ladder"},
    "daily": {"looks_per_day": 2},
}
# Each of these ends a state, so it is pressed on a set of its own.
ENDINGS = ("close", "reveal", "retire", "amend", "erase")
# These change what else is offered, so they come last, in this order.
LAST = ("abandon", "top-ups", "disqualifications", "schedule", "revoke")
LOOKS = 12

_draw = random.Random(3).random
LABELS = {f"r{row:03}": int(_draw() < 0.5) for row in range(240)}
DATA = table(id=LABELS, x=[round(_draw(), 6) for _ in LABELS], y=LABELS.values())


def unique():
    return f"n{secrets.token_hex(4)}"


class Scene:
    """A split set, on which each who submits has two scores, a waiting spec and an open plan."""

    def __init__(self, people, clock, kind, steps):
        self.people, self.clock, self.name, self.successor = people, clock, unique(), None
        clock.set("2031-03-02T09:30Z")
        rules = {"looks": LOOKS, "closes_at": clock() + timedelta(hours=3), **KINDS[kind]}
        if is_upcoming := "upcoming" in steps:
            rules["opens_at"] = clock() + timedelta(hours=1)
        if kind == "daily":
            rules["closes_at"] += timedelta(days=3)
        self.host = people["custodian"].split(
            self.name,
            DATA,
            target="y",
            metrics=["accuracy"],
            test=0.5,
            folds=2,
            quiet=True,
            **rules,
        )
        self.ids, self.dev_ids = (list(it["id"]) for it in (self.host.template(), self.host.dev()))
        for role in ("reviewer", "submitter"):
            self.host.grant(people[role].name, role)
        self.known, self.scored = self.predictions(), {}
        for role in ["custodian"] if is_upcoming else ["submitter", "custodian"]:
            if kind == "competition" or not self.scored:
                self._play(role, has_plan=kind != "ladder")
        for step in steps:
            self._take(step)

    def of(self, role):
        return self.people[role].test_set(self.name)

    def predictions(self, ids=None):
        return table(id=ids or self.ids, y=[int(_draw() < 0.5) for _ in ids or self.ids])

    def _play(self, role, *, has_plan):
        test_set = self.of(role)
        for file in (self.known, table(id=self.ids, y=map(LABELS.get, self.ids))):
            self.scored.setdefault(role, []).append(
                test_set.submit(test_set.freeze({"m": unique()}), file)
            )
        if has_plan:
            test_set.make_plan({"only": {"m": unique()}}, name="first")

    def _take(self, step):
        match step.split():
            case ["upcoming"]:
                pass
            case ["lapse"]:
                self.clock.advance(hours=4)
            case ["reserve"]:
                self.of("submitter").make_plan({"all": {}}, seeds=range(LOOKS - 3))
            case ["disqualify"]:
                self.host.disqualify(self.people["submitter"].name, reason="a copy")
            case ["amend"]:
                self.successor = self.amend(self.host)
            case ["follow"]:
                self.host, self.name = self.successor, self.successor.name
            case ["successor", ending]:
                getattr(self.successor, ending)()
            case [ending]:
                getattr(self.host, ending)()

    def fixes(self):
        """A label that no earlier amendment has changed."""
        row = self.ids[self.successor is not None]
        return table(id=[row], y=[1 - LABELS[row]])

    def amend(self, test_set):
        return test_set.amend(self.fixes(), name=unique(), reason="a typo")

    def bundle(self, role):
        (file := Path("bundle.zip")).write_bytes(zipped({"model": unique()}))
        return self.people[role].uploads.add(file)["hash"]

    def typed(self, button, role="custodian", *, has_look=True):
        """The files and fields that a person would add to a button's form."""
        digest = self.bundle(role) if button.word.startswith("jobs") else None
        spec = next(iter(self.scored.values()))[0].spec
        file = self.predictions() if has_look else self.known
        later = f"{self.clock() + timedelta(days=9):%Y-%m-%dT%H:%M}"
        ada = self.people["submitter"].name
        files, fields = {
            "checks": ({"predictions": file}, {}),
            "checks-dev": ({"predictions": self.predictions(self.dev_ids)}, {}),
            "leak-checks": ({"training": table(id=["other"], x=[0.5])}, {}),
            "specs": ({}, {"model": unique()}),
            "submissions": ({"predictions": file}, {"model": unique()}),
            **dict.fromkeys(("jobs", "jobs-dev"), ({}, {"command": "predict", "digest": digest})),
            "gate": ({}, {"metric": "accuracy", "margin": 0.1}),
            **dict.fromkeys(("promotions", "verdicts"), ({}, {"spec": spec})),
            "plan": ({}, {"arms": f"only: {{m: {unique()}}}"}),
            "abandon": ({}, {"reason": "no time"}),
            "finals": ({}, {}),
            "grants": ({}, {"who": ada, "role": "submitter"}),
            **dict.fromkeys(("revoke", "cancel"), ({}, {})),
            "description": ({}, {"description": "Rules"}),
            "tags": ({}, {"add": "eu"}),
            **dict.fromkeys(("archive", "unarchive"), ({}, {})),
            "schedule": ({}, {"closes_at": later, "reason": "an outage"}),
            "top-ups": ({}, {"looks": 1, "reason": "an outage"}),
            "disqualifications": ({}, {"entrant": ada, "reason": "a copy"}),
            "amend": (
                {"fixes": self.fixes()},
                {"name": unique(), "reason": "a typo", "confirm": self.name},
            ),
            "erase": ({}, {"reason": "asked to", "confirm": self.name}),
            **dict.fromkeys(ENDINGS[:3], ({}, {"confirm": self.name})),
        }[button.word]
        return {"files": files, **fields}

    def calls(self, role):
        """Each offer as the API takes it, unless it would only repeat what is done."""
        test_set, ada = self.of(role), self.people["submitter"].name
        info, spec = test_set.info, self.scored.get(role, next(iter(self.scored.values())))[0].spec
        later = self.clock() + timedelta(days=9)
        calls = {
            **{
                part: getattr(test_set, part)
                for part in ("template", "inputs", "train", "dev", "folds", "labels")
            },
            "rescored": test_set.rescored,
            "export?labels=true": lambda: test_set.export("history.json", labels=True),
            "a new look": lambda: test_set.submit(
                test_set.freeze({"m": unique()}), self.predictions()
            ),
            "checks": lambda: test_set.check(self.known),
            "checks-dev": lambda: test_set.check(self.predictions(self.dev_ids), on="dev"),
            "leak-checks": lambda: test_set.leaks(table(id=["other"], x=[0.5]), spec=spec),
            "specs": lambda: test_set.freeze({"m": unique()}),
            "submissions": lambda: test_set.submit(test_set.freeze({"m": unique()}), self.known),
            "plan": lambda: test_set.make_plan({"only": {"m": unique()}}),
            "finals": lambda: test_set.pick([]),
            "grants": lambda: test_set.grant(ada, "submitter"),
            "description": lambda: test_set.set_description("Rules"),
            "tags": lambda: test_set.tag("eu"),
            "gate": lambda: test_set.set_gate(margin=0.1),
            "promotions": lambda: test_set.promote(spec),
            "schedule": lambda: test_set.reschedule(closes_at=later, reason="an outage"),
            "top-ups": lambda: test_set.top_up(1, reason="an outage"),
            "disqualifications": lambda: test_set.disqualify(ada, reason="a copy"),
            "amend": lambda: self.amend(test_set),
        }
        if not any(plan.state == "abandoned" for plan in test_set.plans()):
            calls["abandon"] = lambda: test_set.abandon_plan("first", reason="no time")
        # A set that withholds nothing has nothing to reveal.
        withholds = info["competition"] or info["release"] != "now"
        for ending, time in (
            ("close", "closed_at"),
            ("reveal", "revealed_at"),
            ("retire", "retired_at"),
        ):
            if not info[time] and (withholds or ending != "reveal"):
                calls[ending] = getattr(test_set, ending)
        return calls


@pytest.fixture
def people(sqlite_vault, new_user, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return {role: new_user(sqlite_vault, role) for role in ("reviewer", "submitter", "custodian")}


@pytest.fixture
def visitor_of(sqlite_vault, clock):
    clock.set("2031-03-02T09:30Z")
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(Visitor(client.url, headers=SCRIPT)).sign_in(
            client.token
        )


def is_refused(call):
    try:
        call()
    except holdout.HoldoutError:
        return True
    return False


def walk(scene, role, visitor):
    """Check one role's offers, and return the endings among them, which are not pressed yet."""
    home = f"/sets/{scene.name}"
    replies = crawl(visitor, home)
    buttons = buttons_in(replies, home)
    offered = {button.word for button in buttons} | {
        url.rpartition("/")[2] for url in replies if "/downloads/" in url
    }
    offered |= {word for word in ("rescored", "export?labels=true") if f"{home}/{word}" in replies}
    says_no_look = any(
        "only for predictions that were scored" in it.text for it in replies.values()
    )
    if "submissions" in offered and not says_no_look:
        offered.add("a new look")

    hidden = {word: call for word, call in scene.calls(role).items() if word not in offered}
    assert [word for word, call in hidden.items() if not is_refused(call)] == [], role

    distinct = {(button.url, button.word): button for button in reversed(buttons)}.values()
    for button in sorted(distinct, key=lambda it: LAST.index(it.word) if it.word in LAST else -1):
        if button.word == "comparisons":
            page = replies[button.url.removesuffix("/comparisons")].text
            released = re.search(r'<option value="([^"]+)"[^<]*, look \d+</option>', page)
            press(visitor, button, against=released[1])
        elif button.word == "jobs" and says_no_look:
            assert "s specs can be run" in replies[f"{home}/run"].text
        elif button.word not in ENDINGS:
            press(visitor, button, **scene.typed(button, role, has_look=not says_no_look))
    return offered.intersection(ENDINGS)


def press_ending(scene, ending, visitor):
    home = f"/sets/{scene.name}"
    page = Page(visitor.get(f"{home}/{ending if ending in ('amend', 'erase') else 'manage'}").text)
    button = next(button for button in page.buttons if button.word == ending)
    press(visitor, button, **scene.typed(button))


def heavy(kind, *paths):
    return [pytest.param(kind, path, marks=pytest.mark.heavy) for path in paths]


_LIVES = [
    *("", "upcoming", "lapse", "reserve", "close", "amend", "amend, follow", "close, amend"),
    *("upcoming, amend", "lapse, amend", "amend, successor close"),
]
STATES = [
    ("competition", "disqualify, amend"),
    *heavy(
        "shared", *_LIVES, "close, retire", "close, retire, amend", "close, retire, amend, follow"
    ),
    *heavy("shared", "close, amend, follow, retire", "close, retire, amend, successor retire"),
    *heavy("competition", *_LIVES, "disqualify", "close, reveal", "close, reveal, retire"),
    *heavy(
        "competition", "amend, successor close, successor reveal", "close, reveal, amend, follow"
    ),
    *heavy("ladder", "", "close"),
    *heavy("daily", ""),
]


@pytest.mark.parametrize(("kind", "path"), STATES)
def test_pages_offer_just_what_the_vault_allows(people, visitor_of, clock, kind, path):
    steps = path.split(", ") if path else []
    visitors = {role: visitor_of(client) for role, client in people.items()}
    scene = Scene(people, clock, kind, steps)

    endings = {role: walk(scene, role, visitor) for role, visitor in visitors.items()}

    assert endings["reviewer"] == endings["submitter"] == set()
    for ending in endings["custodian"]:
        press_ending(Scene(people, clock, kind, steps), ending, visitors["custodian"])


@pytest.mark.heavy
def test_a_token_for_one_set_is_offered_just_what_it_allows(people, visitor_of, clock):
    scene = Scene(people, clock, "shared", [])
    host = people["custodian"]
    token = host.tokens.create(test_set=scene.name)["token"]
    with holdout.Vault(host.url, token) as people["custodian"]:
        assert walk(scene, "custodian", visitor_of(people["custodian"])) == {"close"}
