"""Log entries in plain words, for the report and the pages alike."""

from collections.abc import Mapping
from typing import Any

from holdout.protocol.actions import EVERYONE, KINDS, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.wording import counted
from holdout_service.reports.wording import spelt, when

Body = Mapping[str, Any]

_WHY_REFUSED: dict[str, str] = {
    Code.ALREADY_SCORED: "the spec had its score already",
    Code.BUDGET_SPENT: "the budget was spent",
    Code.CLOSED: "the set was not open",
    Code.CONFLICT: "it clashed with what was there",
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


def request(action: str) -> str:
    """During an upgrade, a newer replica may log an action that has no words here.

    >>> request("fetch_labels"), request("pause_set")
    ('Download the test labels', 'Pause set')
    """
    return KINDS[action].request if action in KINDS else spelt(action).capitalize()


def why_refused(code: str) -> str:
    return _WHY_REFUSED.get(code, spelt(code))


def what_happened(action: str, outcome: str, entrant: str | None, body: Body | None) -> str:
    """One entry. `body` is None while it is sealed.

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


def dates(body: Body) -> str:
    opens, closes = body["opens_at"], body["closes_at"]
    deadline = f"deadline {when(closes)}" if closes else "no deadline"
    return f"opening {when(opens)}, {deadline}" if opens else deadline


def _with_details(action: str, entrant: str, body: Body) -> str | None:
    match action, body:
        case Action.TOP_UP, {"looks": looks}:
            return f"{counted(looks, 'look')} more for {entrant}"
        case Action.RESCHEDULE, {"opens_at": _, "closes_at": _}:
            return f"New dates: {dates(body)}"
        case Action.DISQUALIFY, {"undo": undo}:
            return f"{entrant} was {'let back in' if undo else 'disqualified'}"
        case Action.RESTORE, {"backup_time": str(time)}:
            return f"Restored from a backup of {when(time)}"
        case Action.SEAL, {"test_set": name}:
            return f"Sealed {name}"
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


def _standing(change: Body) -> list[str]:
    words = {"admin": ("no admin", "an admin"), "disabled": ("enabled", "disabled")}
    return [words[setting][bool(change[setting])] for setting in words if setting in change]
