"""Log entries in plain words."""

from holdout._views.blocks import Cell, Json, Tag
from holdout._views.words import format_time, spaced
from holdout.protocol.actions import EVERYONE, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.specs import short
from holdout.protocol.wording import clipped, counted

_LONGEST_REASON = 120

# Each action as a request, and as done.
_WORDS: dict[str, tuple[str, str]] = {
    Action.SEAL: ("Seal labels", "Sealed the labels"),
    Action.WARN: ("Check the set", "The vault noted what its checks found"),
    Action.LINK: ("Link the set", "A later set replaces this one, or has the same rows"),
    Action.AMEND: ("Amend the set", "Amended the set: a successor took over"),
    Action.PREVIEW_AMENDMENT: ("Prepare an amendment", "Prepared an amendment"),
    Action.TRY_CORRECTIONS: ("Try corrections", "Was told how many labels a file would change"),
    Action.INHERIT: ("Take over a spec", "Took over a spec from the earlier version"),
    Action.RESCORE: ("Score again", "Scored again after the amendment"),
    Action.SHOW: ("View the set", "Viewed the set"),
    Action.SHOW_AMENDMENT: ("View old and new scores", "Viewed the old and new scores"),
    Action.DESCRIBE: ("Change the description", "Changed the description"),
    Action.GRANT: ("Grant a role", "Granted a role"),
    Action.REVOKE: ("Revoke roles", "Revoked roles"),
    Action.TRANSFER: ("Hand over the set", "Handed over the set"),
    Action.LIST_GRANTS: ("View the people", "Viewed the people"),
    Action.FREEZE: ("Freeze a spec", "Froze a spec"),
    Action.LIST_SPECS: ("View the specs", "Viewed the specs"),
    Action.SHOW_SPEC: ("View a spec", "Viewed a spec"),
    Action.FETCH_TEMPLATE: ("Download the template", "Downloaded the template"),
    Action.FETCH_INPUTS: ("Download the test inputs", "Downloaded the test inputs"),
    Action.FETCH_LABELS: ("Download the test labels", "Downloaded the test labels"),
    Action.FETCH_TRAIN: ("Download the training rows", "Downloaded the training rows"),
    Action.FETCH_DEV: ("Download the dev rows", "Downloaded the dev rows"),
    Action.FETCH_FOLDS: ("Download the folds", "Downloaded the folds"),
    Action.CHECK: ("Check a prediction file", "Checked a prediction file"),
    Action.CHECK_DEV: ("Score the dev rows", "Scored the dev rows"),
    Action.CHECK_LEAKS: ("Check for leaks", "Checked training data for leaks"),
    Action.MARK_LEAK: ("Mark a leak", "A leak was found after the score"),
    Action.PLAN: ("Make a plan", "Made a plan"),
    Action.COMPLETE_PLAN: ("Complete a plan", "Completed a plan"),
    Action.ABANDON_PLAN: ("Abandon a plan", "Abandoned a plan"),
    Action.LIST_PLANS: ("View the plans", "Viewed the plans"),
    Action.PREVIEW_PLAN: ("Review a plan", "Reviewed a plan before making it"),
    Action.SHOW_PLAN: ("View a plan", "Viewed a plan"),
    Action.SUBMIT: ("Submit predictions", "Submitted predictions"),
    Action.SCORE_PRIVATE: ("Score the private rows", "The private rows were scored"),
    Action.COMPARE: ("Compare two specs", "Compared two specs"),
    Action.LEADERBOARD: ("View the leaderboard", "Viewed the leaderboard"),
    Action.PICK: ("Pick finals", "Picked the finals"),
    Action.TOP_UP: ("Add looks", "Added looks"),
    Action.RESCHEDULE: ("Move the dates", "Moved the dates"),
    Action.DISQUALIFY: ("Disqualify an entrant", "Disqualified an entrant"),
    Action.CLOSE: ("Close the set", "Closed for good"),
    Action.REVEAL: ("Reveal the scores", "Withheld and private scores were revealed"),
    Action.RETIRE: ("Retire the set", "Retired: custodians may download the labels"),
    Action.RECEIPT: ("Get a receipt", "Got a receipt"),
    Action.EXPORT: ("Export the history", "Exported the history"),
    Action.REPORT: ("Get the report", "Got the report"),
    Action.READ_LOG: ("Read the log", "Read the log"),
    Action.PROVE: ("Get a checkpoint or a proof", "Got a checkpoint or a proof"),
    Action.JOIN_TEAM: ("Put a user in a team", "Put a user in a team"),
    Action.LEAVE_TEAM: ("Take a user out of a team", "Took a user out of a team"),
    Action.RESTORE: ("Restore a backup", "Restored from a backup"),
    Action.CREATE_VAULT: ("Create the vault", "The vault was created"),
    Action.BACKUP: ("Make a backup", "A backup was made"),
    Action.ROTATE_KEY: ("Replace the vault's key file", "The vault's key file was replaced"),
    Action.SIGN_IN: ("Sign in", "Signed in"),
    Action.SIGN_OUT: ("Sign out", "Signed a browser out"),
    Action.PREVIEW: ("Review before sealing", "Reviewed labels before sealing"),
    Action.LIST_TEST_SETS: ("View the test sets", "Viewed the test sets"),
    Action.LIST_METRICS: ("View the metrics", "Viewed the metrics"),
    Action.SIZE: ("Ask how many rows are needed", "Asked how many rows are needed"),
    Action.WHOAMI: ("View their account", "Viewed their account"),
    Action.SHOW_KEY: ("View the public key", "Viewed the public key"),
    Action.ADD_USER: ("Add a user", "Added a user"),
    Action.IMPORT_USERS: ("Import people", "Imported people"),
    Action.LIST_USERS: ("View the users", "Viewed the users"),
    Action.CHANGE_USER: ("Change a user", "Changed a user"),
    Action.UNBIND_USER: ("Unbind a user", "Unbound a user from single sign-on"),
    Action.ADD_TEAM: ("Add a team", "Added a team"),
    Action.LIST_TEAMS: ("View the teams", "Viewed the teams"),
    Action.CREATE_TOKEN: ("Issue a token", "Issued a token"),
    Action.LIST_TOKENS: ("View tokens", "Viewed tokens"),
    Action.REVOKE_TOKEN: ("Revoke a token", "Revoked a token"),
    Action.FAILED_LOGINS: ("Get in without a working token", "Tried without a working token"),
    Action.RATE_LIMITED: ("Send too many requests", "Sent too many requests"),
}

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
    if body is None:
        tags.append(Tag("details withheld"))
    return Cell(what_happened(entry["action"], outcome, entrant, body), hints, tags)


def request(action: str) -> str:
    """Return an action as a request. A newer server may log one that has no words here.

    >>> request("fetch_labels"), request("pause_set")
    ('Download the test labels', 'Pause set')
    """
    return _WORDS[action][0] if action in _WORDS else spaced(action).capitalize()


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
    done = _WORDS[action][1] if action in _WORDS else request(action)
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
        case Action.RESTORE, {"backup_time": str(time)}:
            return f"Restored from a backup of {format_time(time)}"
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


def _standing(change: Json) -> list[str]:
    words = {"admin": ("no admin", "an admin"), "disabled": ("enabled", "disabled")}
    return [words[setting][bool(change[setting])] for setting in words if setting in change]
