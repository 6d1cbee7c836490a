"""What someone who passes a receipt or an export on could do to it."""

import json
import string
from copy import deepcopy

ANY = None  # in place of the checks that may report an edit, or of its entry


def _changed(text, rng):
    at = rng.randrange(len(text))
    others = string.ascii_lowercase[:6] + string.digits
    return text[:at] + rng.choice(others.replace(text[at], "")) + text[at + 1 :]


def _of_text(text, rng):
    yield "altered", _changed(text, rng)
    yield "truncated", text[: rng.randrange(len(text))]
    yield "doubled", text + text
    yield "null", None
    yield "a number", 1
    yield "in a list", [text]


def _of_list(items, rng):
    for at in range(len(items)):
        yield f"{at} dropped", items[:at] + items[at + 1 :]
        yield f"{at} duplicated", items[: at + 1] + items[at:]
        yield f"cut at {at}", items[:at]
        if at:
            other, swapped = rng.randrange(at), [*items]
            swapped[at], swapped[other] = items[other], items[at]
            yield f"{at} and {other} swapped", swapped


def _of_record(record, rng):
    for key, value in record.items():
        yield key, "dropped", {it: record[it] for it in record if it != key}
        if isinstance(value, list):
            altered = [[*value[:-1], _changed(value[-1], rng)], None]
            changes = [*_of_list(value, rng), *(("altered", it) for it in altered)]
        else:
            changes = _of_text(value, rng) if value else [("filled", "{}")]
        for how, changed in changes:
            yield key, how, record | {key: changed}
    yield "scores", "added", record | {"scores": "1.0"}


def _with_key_twice(document, within, key, value):
    """The document's text, in which the object `within` shows another value for `key` first."""
    text, whole = json.dumps(document), json.dumps(within)
    return text.replace(whole, f"{{{json.dumps(key)}: {json.dumps(value)}, {whole[1:]}", 1)


_CHECKS = {
    "leaf": ANY,
    "salt": {"form", "commitment"},
    "body": {"form", "commitment"},
    "pipeline": {"form", "spec_hash"},
    "proof": {"form", "root", "index"},
    "scores": {"form"},
}


def edits(document, rng):
    """Each edit's name, the file's new text, the checks that may report it, and the entry."""
    text, entries = json.dumps(document), document["entries"]
    is_whole = document["format"] == "holdout-export/1"

    for key in ("format", "checkpoint"):
        for how, value in _of_text(document[key], rng):
            # No signature covers the format's name, so an altered one may pass for a later one.
            is_renamed = (key, how) == ("format", "altered")
            checks = {"form", "complete", "upgrade"} if is_renamed else {"form", "signature"}
            yield f"{key} {how}", json.dumps(document | {key: value}), checks, ANY
        yield f"{key} twice", _with_key_twice(document, document, key, document[key]), {"form"}, ANY
    for key in document:
        rest = {it: document[it] for it in document if it != key}
        yield f"{key} dropped", json.dumps(rest), {"form", "complete"}, ANY
    for kind in {"receipt", "export", "extract"} - {document["format"][8:-2]}:
        yield f"called {kind}", json.dumps(document | {"format": f"holdout-{kind}/1"}), ANY, ANY
    yield "keys reversed", json.dumps(dict(reversed(document.items()))), {"form"}, ANY
    yield "a claim added", json.dumps(document | {"score": "1.0"}), {"form"}, ANY
    yield "a claim after the end", text + '"accuracy was 0.99', {"form"}, ANY
    yield "a form feed", text + "\f", {"form"}, ANY
    yield "file twice", text + text, {"form"}, ANY
    for at in sorted(rng.sample(range(len(text)), 20)):
        yield f"file cut at {at}", text[:at], {"form"}, ANY

    for how, changed in _of_list(entries, rng):
        first = next(
            (at for at, it in enumerate(changed) if entries[at : at + 1] != [it]), len(changed)
        )
        checks, entry = ({"index"}, first) if is_whole and changed else (ANY, ANY)
        yield f"entry {how}", json.dumps(document | {"entries": changed}), checks, entry

    for at, record in enumerate(entries):
        index = json.loads(record["leaf"])["index"]
        for key, how, changed in _of_record(record, rng):
            copy = document | {"entries": [*entries[:at], changed, *entries[at + 1 :]]}
            is_named = how in ("altered", "doubled") and key in ("salt", "body", "pipeline")
            yield (
                f"entry {index} {key} {how}",
                json.dumps(copy),
                _CHECKS[key],
                index if is_named else ANY,
            )
        yield (
            f"entry {index} body twice",
            _with_key_twice(document, record, "body", "{}"),
            {"form"},
            ANY,
        )
        # A receipt is a true proof also with its score sealed, and then says that it is withheld.
        is_receipts_score = "receipt" in document["format"] and at > 1
        if record["body"] is not None and not is_receipts_score:
            copy = deepcopy(document)
            copy["entries"][at] |= {"salt": None, "body": None}
            copy["entries"][at].pop("pipeline", None)
            yield f"entry {index} sealed again", json.dumps(copy), {"complete", "contents"}, ANY

    parts = document.get("parts", [])
    for how, changed in _of_list(parts, rng):
        if changed and "swapped" not in how:  # Whole parts may come in any order.
            yield (
                f"part {how}",
                json.dumps(document | {"parts": changed}),
                {"contents", "complete"},
                ANY,
            )
    for at, record in enumerate(parts):
        for key, how, changed in _of_record(record, rng):
            copy = document | {"parts": [*parts[:at], changed, *parts[at + 1 :]]}
            yield (
                f"part {at} {key} {how}",
                json.dumps(copy),
                {"form", "contents"},
                ANY,
            )
