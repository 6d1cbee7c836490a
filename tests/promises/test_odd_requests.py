"""No input gives a 500: each field of each route is given values that tend to break things."""

import json
import random
from dataclasses import replace

import pytest

import holdout
from tests.support.clients import http
from tests.support.databases import KINDS
from tests.support.routes import api_routes, drafts
from tests.support.scenes import Scene

TEXTS = [
    "a\0b",
    "\ud800",
    "",
    " ",
    "x" * 3000,
    "%_'\"\\",
    "../..",
    "İß\u202e😀",
    "#0",
    "#" + "9" * 30,
]
NUMBERS = [0, -1, 2**31, 2**63, 10**400, 1e308, 5e-324, float("nan"), float("inf"), True]
TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30", 10**18]
DEEP = "<deep>"  # stands for what Python's own encoder could not write
SHAPES = [None, [], {}, [None], {"a\0": "\0"}, {"\ud800": "\ud800"}, {"a": 10**400}, {"a": DEEP}]


def odd_values(schema):
    kinds = json.dumps(schema)
    values = [*TEXTS * ('"string"' in kinds), *TIMES * ('"date-time"' in kinds), *SHAPES]
    values += NUMBERS * ('"integer"' in kinds or '"number"' in kinds)
    if '"array"' in kinds:
        values += [[it] for it in values]
    if '"object"' in kinds:
        inner = [
            key for it in (schema, *schema.get("anyOf", ())) for key in it.get("properties", ())
        ]
        values += [
            {key: it} for key in inner or ["a"] for it in (*TEXTS[:2], *NUMBERS[3:], {"a": "\0"})
        ]
    return values


def in_url(value):
    return str(value).encode(errors="surrogatepass")


def odd_drafts(draft, new_name):
    """For each field, a list of requests in which it alone is odd."""
    route, (_, schema) = draft.route, draft.route.content

    def valid():
        return draft.json | ({"name": new_name()} if "name" in draft.json else {})

    for name in draft.path:
        yield [replace(draft, path=draft.path | {name: in_url(it)}) for it in TEXTS]
    for name in route.parameters("query"):
        yield [
            replace(draft, query={**draft.query, name: in_url(it)})
            for it in TEXTS + NUMBERS + TIMES
        ]
    if draft.json is not None:
        fields = schema["properties"].get("settings", schema)["properties"]
        for name, field in fields.items():
            texts = (json.dumps(valid() | {name: it}) for it in odd_values(field))
            deep = (it.replace(f'"{DEEP}"', "[" * 5000 + "]" * 5000) for it in texts)
            yield [replace(draft, json=it.encode()) for it in deep]
        bodies = [b" ", b"[", b"null", b"\xff\xfe{\0", b"[" * 10**5, b'{"a":' + b"9" * 10**4 + b"}"]
        yield [replace(draft, json=it) for it in bodies]
    for name, file in draft.files.items():
        files = [b"", b"\0" * 99, b"\xed\xa0\x80", b"PAR1", b"PK\3\4", b"\x1f\x8b", b"[" * 10**5]
        files += [file.replace(b"\n", it + b"\n", 2) for it in (b"\0", b"9" * 400, b"e999", b'"')]
        yield [replace(draft, files=draft.files | {name: it}) for it in files]


ADMINS_WORDS = {"users", "user-imports", "teams", "members", "tokens", "transfer"}


def role_for(route):
    if route.word in ADMINS_WORDS or not ("name" in route.placeholders or route.content[0]):
        return "admin"
    return "submitter" if route.word in ("finals", "abandon", "comparisons") else "custodian"


@pytest.mark.parametrize(
    ("vault", "every"),
    [("postgres", False), *(pytest.param(it, True, marks=pytest.mark.heavy) for it in KINDS)],
    indirect=["vault"],
)
def test_no_odd_value_in_any_field_gives_a_500(vault, every):
    rng, failures, sent = random.Random(0), [], 0
    with Scene(vault, competition=True, private=0.5) as scene:
        for route in api_routes(vault.url):
            for variants in odd_drafts(next(drafts(route, scene)), scene.new_name):
                # The first is a NUL, which only PostgreSQL refuses.
                for draft in variants if every else [variants[0], rng.choice(variants[1:])]:
                    reply = draft.send(scene.clients[role_for(route)])
                    sent += 1
                    if reply.is_server_error:
                        failures.append(f"{route} {draft.path} {draft.query} {draft.json!r:.300}")

    assert failures == []
    assert sent > 300


def test_a_wrong_option_is_named_as_it_was_typed(sqlite_vault, name):
    with pytest.raises(holdout.HoldoutError) as refusal:
        sqlite_vault.seal(name, [0, 1], digits=0, looks=0)

    assert str(refusal.value) == (
        "looks: Input should be greater than or equal to 1. "
        "digits: Input should be greater than or equal to 1, or 'full'."
    )


PART = b'--x\r\nContent-Disposition: form-data; name="labels"\r\n\r\n0\n1\r\n'


@pytest.mark.parametrize(
    ("options", "body"),
    [
        ("", PART + b"--x--"),
        ("; boundary=", PART + b"--x--"),
        ("; boundary=" + "x" * 5000, PART),
        ('; boundary="x', PART),
        ("; boundary*=nope''%ff; boundary*0=x", PART),
        ("; boundary=x", b""),
        ("; boundary=x", PART),
        ("; boundary=x", PART * 2 + b"--x--"),
        ("; boundary=x", b"--x\r\n\r\n1\r\n--x--"),
        ("; boundary=x", b"--x\r\n\xff\0: \xff\r\n\r\n1\r\n--x--"),
        (
            "; boundary=x",
            PART.replace(b'name="labels"', b"name*=nope''%ff; name*0=\xff") + b"--x--",
        ),
        ("; boundary=x", b"--x\r\n" + b"a" * 10**5),
        ("; boundary=x", b"--x\r\n\r\n\r\n" * 10_001 + b"--x--"),
    ],
    ids=range(13),
)
def test_broken_multipart_is_refused(sqlite_vault, options, body):
    with http(sqlite_vault) as client:
        headers = {"Content-Type": f"multipart/form-data{options}"}
        reply = client.post("/test-sets", content=body, headers=headers)

    assert reply.json()["code"] in ("invalid_request", "too_large")


@pytest.mark.parametrize(
    "header", [b"Bearer", b"Bearer \xff\xfe", b"Basic YTpi", b"Bearer " + b"x" * 9999], ids=range(4)
)
def test_an_odd_token_is_refused(vault, header):
    with http(vault) as client:
        assert client.get("/me", headers={"Authorization": header}).status_code == 401
