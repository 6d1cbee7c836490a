"""Log entries in plain words."""

from holdout._views.blocks import Cell, Json, Tag
from holdout._views.gates import rule_words
from holdout._views.words import format_time, spaced
from holdout.protocol.actions import EVERYONE, KINDS, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.specs import short
from holdout.protocol.wording import clipped, counted

_LONGEST_REASON = 120

_WHY_REFUSED: dict[str, str] = {
    Code.ALREADY_SCORED: "the spec had its score already",
    Code.BUDGET_SPENT: "the budget was spent",
    Code.CLOSED: "the set was not open",
    Code.CONFLICT: "it clashed with what was there",
    Code.ERASED: "the set had been erased",
    Code.INVALID_FILE: "the file could not be used",
    Code.INVALID_PIPELINE: "the pipeline could not be frozen",
    Code.INVALID_REQUEST: "the request needed correcting",
    Code.LEAK_FOUND: "the training data leaked",
    Code.NOT_ALLOWED: "not allowed, or not yet",
    Code.NOT_FOUND: "no role on the set, or no such thing",
    Code.UNAUTHENTICATED: "the user was disabled, or the token or sign-in had ended",
}

OUTCOMES: dict[str, str] = {
    Outcome.OK: "done",
    Outcome.REPLAYED: "a repeat: nothing changed",
    Outcome.KNOWN: "known predictions: no look spent",
    Outcome.REFUSED: "refused",
}


def entry_cell(entry: Json) -> Cell:
    """Return what happened, with the spec, the look and the reason as hints."""
    body, outcome, entrant = entry["body"], str(entry["outcome"]), entry["entrant"]
    hints, tags = [], []
    if entry["spec"]:
        whose = "" if entrant in (None, EVERYONE, entry["actor"]) else f" of {entrant}"
        hints.append(f"{entry.get('spec_name') or short(entry['spec'])}{whose}")
    if entry["look"]:
        hints.append(f"look {entry['look']}")
    if body and body.get("reason"):
        hints.append(f"“{clipped(body['reason'], _LONGEST_REASON)}”")
    if outcome != Outcome.OK:
        tags.append(
            Tag(OUTCOMES.get(outcome, outcome), "bad" if outcome == Outcome.REFUSED else "")
        )
    if entry.get("erased"):
        tags.append(Tag("details erased" if body is None else "text erased"))
    elif body is None:
        tags.append(Tag("details withheld"))
    return Cell(what_happened(entry["action"], outcome, entrant, body), hints, tags)


def request(action: str) -> str:
    """Return an action as a request. A newer server may log one that has no words here.

    >>> request("fetch_labels"), request("pause_set")
    ('Download the test labels', 'Pause set')
    """
    return KINDS[action].request if action in KINDS else spaced(action).capitalize()


def why_refused(code: str) -> str:
    return _WHY_REFUSED.get(code, spaced(code))


def what_happened(action: str, outcome: str, entrant: str | None, body: Json | None) -> str:
    """Return an entry's action in words. `body` is None while it is sealed.

    >>> what_happened("top_up", "ok", None, {"looks": 2})
    '2 looks more for everyone'
    >>> what_happened("close", "refused", None, {"code": "not_allowed"})
    'Tried to close the set: not allowed, or not yet'
    """
    body = body or {}
    if outcome == Outcome.REFUSED:
        asked = request(action)
        why = f": {why_refused(body['code'])}" if "code" in body else ""
        often = f" ({counted(body['count'], 'request')})" if body.get("count", 1) > 1 else ""
        return f"Tried to {asked[0].lower()}{asked[1:]}{why}{often}"
    done = KINDS[action].done if action in KINDS else request(action)
    return _with_details(action, entrant or EVERYONE, body) or done


def dates(body: Json) -> str:
    opens, closes = body["opens_at"], body["closes_at"]
    deadline = f"deadline {format_time(closes)}" if closes else "no deadline"
    return f"opening {format_time(opens)}, {deadline}" if opens else deadline


def _with_details(action: str, entrant: str, body: Json) -> str | None:
    match action, body:
        case Action.TOP_UP, {"looks": looks}:
            return f"{counted(looks, 'look')} more for {entrant}"
        case Action.RESCHEDULE, {"opens_at": _, "closes_at": _}:
            return f"New dates: {dates(body)}"
        case Action.DISQUALIFY, {"undo": undo}:
            return f"{entrant} was {'let back in' if undo else 'disqualified'}"
        case Action.SET_GATE, {"metric": _}:
            return f"Set the gate: {rule_words(body)}"
        case Action.GATE, {"verdict": verdict}:
            return f"Got the verdict {verdict}"
        case Action.RESTORE, {"backup_time": str(time)}:
            return f"Restored from a backup of {format_time(time)}"
        case Action.SEAL, {"test_set": name}:
            return f"Sealed {name}"
        case Action.ERASE, {"test_set": name}:
            return f"Erased {name}"
        case Action.GRANT, {"who": who, "role": role}:
            return f"Made {who} a {role}"
        case Action.REVOKE, {"who": who}:
            return f"Revoked the roles of {who}"
        case Action.TRANSFER, {"to": heir}:
            return f"Handed the set over to {heir}"
        case Action.JOIN_TEAM, {"team": team, "user": user}:
            return f"Put {user} in {team}"
        case Action.LEAVE_TEAM, {"team": team, "user": user}:
            return f"Took {user} out of {team}"
        case Action.ADD_TEAM, {"team": team}:
            return f"Added the team {team}"
        case Action.ADD_USER, {"user": user}:
            return f"Added the {'admin' if body.get('admin') else 'user'} {user}"
        case Action.CHANGE_USER, {"user": user} if len(body) > 1:
            return f"{user} is now {' and '.join(_standing(body))}"
        case Action.UNBIND_USER, {"user": user}:
            return f"Unbound {user} from single sign-on"
        case Action.CREATE_TOKEN, {"user": user}:
            return f"Issued a token for {user}"
        case Action.REVOKE_TOKEN, {"user": user}:
            return f"Revoked a token of {user}"
    return None


def _standing(change: Json) -> list[str]:
    words = {"admin": ("no admin", "an admin"), "disabled": ("enabled", "disabled")}
    return [words[setting][bool(change[setting])] for setting in words if setting in change]
