"""Every kind of log entry, declared once.

The vault's role checks, the leaf that it writes, the words in reports and pages, and both
verifiers read these declarations. The rules between entries are in `evidence/rules.py`.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

# Entrants that are no user or team.
EVERYONE = "everyone"  # all who submit to a shared set
BASELINES = "baselines"  # the custodians of a competition


class Role(StrEnum):
    CUSTODIAN = auto()
    SUBMITTER = auto()
    REVIEWER = auto()
    RUNNER = auto()


NO_ROLE: frozenset[Role] = frozenset()  # for an admin, or the vault itself
CUSTODIANS = frozenset({Role.CUSTODIAN})
SUBMITTERS = frozenset({Role.CUSTODIAN, Role.SUBMITTER})
OVERSEERS = frozenset({Role.CUSTODIAN, Role.REVIEWER})
RUNNERS = frozenset({Role.RUNNER})
ANY_ROLE = SUBMITTERS | OVERSEERS  # but a runner's, which gets nothing besides its jobs


class Outcome(StrEnum):
    OK = auto()
    REPLAYED = auto()  # the same request again: answered as before, and nothing changed
    KNOWN = auto()  # a new spec with predictions that were scored before: no look spent
    REFUSED = auto()


@dataclass(frozen=True)
class Value:
    """What a key of a body must hold. Each verifier has a test for each `form`."""

    form: str
    nullable: bool = False
    version: int = 1

    def or_null(self) -> Self:
        return replace(self, nullable=True)

    def since(self, version: int) -> Self:
        """An optional key. An entry in which it is set needs a leaf of that version."""
        return replace(self, version=version)


TEXT, TEXTS, COUNT, NUMBER, FLAG, TIME, ROLE, SCORES, LEAK = map(
    Value, ("text", "texts", "count", "number", "flag", "time", "role", "scores", "leak")
)
RAN = Value("ran")


_PAST = {"Freeze": "Froze", "Get": "Got", "Make": "Made", "Send": "Sent", "Take": "Took"}
_PAST |= {"Disqualify": "Disqualified", "Put": "Put", "Read": "Read", "Submit": "Submitted"}
_PAST |= {"Set": "Set"}


@dataclass(frozen=True)
class Kind:
    """A kind of entry: a `Read`, a `View` or a `Change`."""

    name: str
    roles: frozenset[Role]  # on the test set, of which the actor needs one
    request: str  # in plain words: "Add looks"
    past: str = ""  # only if it is not just `request` in the past tense
    _: KW_ONLY
    body: Mapping[str, Value] = field(default_factory=dict)  # the keys that verifiers check
    version: int = 1  # of its leaf
    may_be_sealed: bool = False  # Otherwise a change's body must be open in every file.
    for_all: bool = False  # It binds every entrant, so each sees it before the reveal.

    @property
    def done(self) -> str:
        """
        >>> Action.TOP_UP.kind.done, Action.FREEZE.kind.done
        ('Added looks', 'Froze a spec')
        """
        verb, space, rest = self.request.partition(" ")
        return self.past or _PAST.get(verb, f"{verb.removesuffix('e')}ed") + space + rest

    def version_for(self, outcome: str, body: Mapping[str, Any]) -> int:
        """The leaf version of such an entry: the lowest whose verifiers overlook nothing in it.

        >>> export = Action.EXPORT.kind
        >>> export.version_for("ok", {"parts": 0}), export.version_for("ok", {"method": 2})
        (1, 2)
        """
        if outcome == Outcome.REFUSED:
            return 1
        used = (value.version for key, value in self.body.items() if body.get(key) is not None)
        return max([self.version, *used])

    @property
    def highest_version(self) -> int:
        return max([self.version, *(value.version for value in self.body.values())])


class Read(Kind):
    """An entry on which no later one depends. A verifier need not know its name."""


class View(Read):
    """A read that merely opening a page logs. A reader of the log can hide their own."""


class Change(Kind):
    """An entry that verifiers replay. Once released, its roles, body and version are fixed."""


_DATES = {"opens_at": TIME.or_null(), "closes_at": TIME.or_null()}
_SEAL = {
    "name": TEXT,
    "competition": FLAG,
    "looks": COUNT,
    "looks_per_day": COUNT.or_null(),
    "finals": COUNT.or_null(),
    "private_rows": COUNT,
    "hidden_inputs": FLAG.since(2),
    **_DATES,
}
_SCORED = {"scores": SCORES, "predictions_fingerprint": TEXT}
_UNSCORED = {"job": TEXT, "on_test_rows": FLAG}
_VERDICT = {
    "verdict": TEXT,
    "rule": COUNT,
    "promotion": COUNT.or_null(),
    "baseline": TEXT.or_null(),
    "candidates": COUNT,
}
_MEMBER = {"team": TEXT, "user": TEXT}


class Action(StrEnum):
    """What an entry of a log records."""

    kind: Kind

    def __new__(cls, kind: Any) -> "Action":
        action = str.__new__(cls, kind.name)
        action._value_, action.kind = kind.name, kind
        return action

    # Entry 0 of a test set's log. On a set that exists it is a repeat, which only reads.
    SEAL = Read("seal", ANY_ROLE, "Seal labels", "Sealed the labels", body=_SEAL, for_all=True)

    # Changes to a test set.
    GRANT = Change(
        "grant",
        CUSTODIANS,
        "Grant a role",
        # Version 1 knows no runner, so a runner's grant sets `runs_jobs`.
        body={"who": TEXT, "role": ROLE, "members": TEXTS.or_null(), "runs_jobs": FLAG.since(2)},
    )
    ADD_RUNNER = Change(
        "add_runner", NO_ROLE, "Add the vault's own runner", body={"who": TEXT}, version=2
    )
    REVOKE = Change("revoke", CUSTODIANS, "Revoke roles", body={"who": TEXT})
    TRANSFER = Change("transfer", NO_ROLE, "Hand over the set", body={"to": TEXT})
    DESCRIBE = Change("describe", CUSTODIANS, "Change the description", for_all=True)
    TOP_UP = Change("top_up", CUSTODIANS, "Add looks", body={"looks": COUNT}, for_all=True)
    RESCHEDULE = Change("reschedule", CUSTODIANS, "Move the dates", body=_DATES, for_all=True)
    DISQUALIFY = Change("disqualify", CUSTODIANS, "Disqualify an entrant", body={"undo": FLAG})
    FREEZE = Change("freeze", SUBMITTERS, "Freeze a spec", may_be_sealed=True)
    SUBMIT = Change("submit", SUBMITTERS, "Submit predictions", body=_SCORED, may_be_sealed=True)
    # It follows a submit, so that its body can open later than the submit's.
    SCORE_PRIVATE = Change(
        "score_private",
        SUBMITTERS | RUNNERS,
        "Score the private rows",
        "The private rows were scored",
        body={"private_scores": SCORES},
        may_be_sealed=True,
    )
    MARK_LEAK = Change(
        "mark_leak",
        SUBMITTERS | RUNNERS,
        "Mark a leak",
        "A leak was found after the score",
        body={"leak": LEAK},
        version=2,
    )
    # Jobs on the test rows. Those on the dev rows are reads.
    QUEUE_JOB = Change(
        "queue_job",
        SUBMITTERS,
        "Queue a job",
        body={"job": TEXT, "bundle": TEXT, "fitted": FLAG},
        version=2,
    )
    LEASE_JOB = Change(
        "lease_job", RUNNERS, "Take a job", body={"job": TEXT, "environment": TEXT}, version=2
    )
    SCORE_JOB = Change(
        "score_job",
        RUNNERS,
        "Return a job's predictions",
        body={**_SCORED, "ran": RAN},
        version=2,
        may_be_sealed=True,
    )
    FAIL_JOB = Change("fail_job", RUNNERS, "Report that a job failed", body=_UNSCORED, version=2)
    CANCEL_JOB = Change(
        "cancel_job", SUBMITTERS, "Cancel a job", "Cancelled a job", body=_UNSCORED, version=2
    )
    PLAN = Change("plan", SUBMITTERS, "Make a plan", body={"plan": TEXT, "specs": TEXTS})
    ABANDON_PLAN = Change("abandon_plan", SUBMITTERS, "Abandon a plan", body={"plan": TEXT})
    PICK = Change("pick", frozenset({Role.SUBMITTER}), "Pick the finals", body={"specs": TEXTS})
    SET_GATE = Change(
        "set_gate", CUSTODIANS, "Set the gate", body={"submitters_promote": FLAG}, version=2
    )
    PROMOTE = Change("promote", SUBMITTERS, "Promote a spec to production", version=2)
    GATE = Change("gate", ANY_ROLE, "Get a verdict", body=_VERDICT, version=2)
    AMEND = Change("amend", CUSTODIANS, "Amend the set", "Amended the set: a successor took over")
    INHERIT = Change(
        "inherit",
        CUSTODIANS,
        "Take over a spec",
        "Took over a spec from the earlier version",
        may_be_sealed=True,
    )
    RESCORE = Change(
        "rescore",
        CUSTODIANS,
        "Score again",
        "Scored again after the amendment",
        body={**_SCORED, "ran": RAN.since(2)},
        may_be_sealed=True,
    )
    CLOSE = Change("close", CUSTODIANS, "Close the set", "Closed for good", for_all=True)
    REVEAL = Change(
        "reveal", CUSTODIANS, "Reveal the scores", "Withheld and private scores were revealed"
    )
    RETIRE = Change(
        "retire", CUSTODIANS, "Retire the set", "Retired: custodians may download the labels"
    )
    ERASE = Change(
        "erase",
        CUSTODIANS,
        "Erase the set",
        body={"reason": TEXT, "looks": COUNT, "remains": TEXT, "broken": COUNT.or_null()},
        version=2,
    )
    # Version 1 would recompute each interval by method 1, and call the logged ones wrong.
    EXPORT = Change(
        "export",
        ANY_ROLE,
        "Export the history",
        body={"entries": COUNT, "sealed": COUNT, "parts": COUNT, "method": COUNT.since(2)},
    )

    # Reads of a test set.
    WARN = Read("warn", NO_ROLE, "Check the set", "The vault noted what its checks found")
    LINK = Read(
        "link", CUSTODIANS, "Link the set", "A later set replaces this one, or has the same rows"
    )
    TAG = Read("tag", CUSTODIANS, "Change the tags")
    ARCHIVE = Read("archive", CUSTODIANS, "Archive the set")
    UNARCHIVE = Read("unarchive", CUSTODIANS, "Take the set out of the archive")
    PREVIEW_AMENDMENT = Read("preview_amendment", CUSTODIANS, "Prepare an amendment")
    PREVIEW_ERASURE = Read("preview_erasure", CUSTODIANS, "Review what erasing would destroy")
    TRY_CORRECTIONS = Read(
        "try_corrections",
        CUSTODIANS,
        "Try corrections",
        "Was told how many labels a file would change",
    )
    SHOW = View("show", ANY_ROLE, "View the set")
    SHOW_AMENDMENT = View("show_amendment", ANY_ROLE, "View the old and new scores")
    LIST_GRANTS = View("list_grants", OVERSEERS, "View the people")
    LIST_SPECS = View("list_specs", ANY_ROLE, "View the specs")
    SHOW_SPEC = View("show_spec", ANY_ROLE, "View a spec")
    FETCH_TEMPLATE = Read("fetch_template", ANY_ROLE, "Download the template")
    FETCH_INPUTS = Read("fetch_inputs", ANY_ROLE, "Download the test inputs")
    FETCH_EXAMPLES = Read("fetch_examples", ANY_ROLE, "Download the example inputs")
    FETCH_LABELS = Read("fetch_labels", CUSTODIANS, "Download the test labels")
    FETCH_TRAIN = Read("fetch_train", ANY_ROLE, "Download the training rows")
    FETCH_DEV = Read("fetch_dev", ANY_ROLE, "Download the dev rows")
    FETCH_FOLDS = Read("fetch_folds", ANY_ROLE, "Download the folds")
    CHECK = Read("check", SUBMITTERS, "Check a prediction file")
    CHECK_DEV = Read("check_dev", SUBMITTERS, "Score the dev rows")
    CHECK_LEAKS = Read("check_leaks", SUBMITTERS, "Check training data for leaks")
    PREVIEW_PLAN = Read("preview_plan", SUBMITTERS, "Review a plan before making it")
    COMPLETE_PLAN = Read("complete_plan", SUBMITTERS, "Complete a plan")
    LIST_PLANS = View("list_plans", ANY_ROLE, "View the plans")
    SHOW_PLAN = View("show_plan", ANY_ROLE, "View a plan")
    SHOW_GATE = View("show_gate", ANY_ROLE, "View the gate")
    COMPARE = Read("compare", ANY_ROLE, "Compare two specs")
    LEADERBOARD = View("leaderboard", ANY_ROLE, "View the leaderboard")
    RECEIPT = Read("receipt", ANY_ROLE, "Get a receipt")
    REPORT = Read("report", ANY_ROLE, "Get the report")
    LIST_JOBS = View("list_jobs", ANY_ROLE, "View the jobs")
    SHOW_JOB = View("show_job", ANY_ROLE, "View a job")
    READ_JOB_LOGS = Read("read_job_logs", ANY_ROLE, "Read a job's logs")
    FETCH_BUNDLE = Read("fetch_bundle", ANY_ROLE, "Download a job's bundle")
    PREVIEW_JOB = Read("preview_job", SUBMITTERS, "Review a job before queueing it")
    QUEUE_DEV_JOB = Read("queue_dev_job", SUBMITTERS, "Queue a job on the dev rows")
    LEASE_DEV_JOB = Read("lease_dev_job", RUNNERS, "Take a job on the dev rows")
    END_DEV_JOB = Read("end_dev_job", SUBMITTERS | RUNNERS, "End a dev job without a score")
    RENEW_LEASE = View("renew_lease", RUNNERS, "Renew the lease on a job")
    RETURN_LEASE = Read("return_lease", RUNNERS, "Put a job back in the queue")
    FETCH_LEASED_BUNDLE = Read("fetch_leased_bundle", RUNNERS, "Fetch a bundle to run")
    FETCH_JOB_INPUTS = Read("fetch_job_inputs", RUNNERS, "Fetch a job's inputs")
    END_STEP = Read("end_step", RUNNERS, "Finish a step of a job")
    SUBSCRIBE = Read("subscribe", ANY_ROLE, "Subscribe to notices")
    UNSUBSCRIBE = Read("unsubscribe", ANY_ROLE, "Remove a subscription")
    LIST_SUBSCRIPTIONS = View("list_subscriptions", ANY_ROLE, "View the subscriptions")
    RESUME_NOTICES = Read("resume_notices", ANY_ROLE, "Resume a subscription")
    TEST_NOTICES = Read("test_notices", ANY_ROLE, "Send a test notice")
    NOTIFY = Read("notify", ANY_ROLE, "Get a notice", "Was sent a notice")

    # In both kinds of log. A checkpoint or a proof is logged only when it is refused.
    READ_LOG = View("read_log", ANY_ROLE, "Read the log")
    PROVE = Read("prove", ANY_ROLE, "Get a checkpoint or a proof")
    JOIN_TEAM = Change("join_team", NO_ROLE, "Put a user in a team", body=_MEMBER)
    LEAVE_TEAM = Change("leave_team", NO_ROLE, "Take a user out of a team", body=_MEMBER)
    RESTORE = Change(
        "restore",
        NO_ROLE,
        "Restore a backup",
        "Restored from a backup",
        body={"epoch": COUNT},
        for_all=True,
    )

    # In the vault's own log, which has no rules.
    CREATE_VAULT = Read("create_vault", NO_ROLE, "Create the vault", "The vault was created")
    BACKUP = Read("backup", NO_ROLE, "Make a backup", "A backup was made")
    ROTATE_KEY = Read("rotate_key", NO_ROLE, "Replace the vault's key file")
    RENEW_KEYS = Read("renew_keys", NO_ROLE, "Renew the keys to all data")
    SIGN_IN = Read("sign_in", NO_ROLE, "Sign in")
    SIGN_OUT = Read("sign_out", NO_ROLE, "Sign out", "Signed a browser out")
    PREVIEW = Read("preview", NO_ROLE, "Review labels before sealing")
    LIST_TEST_SETS = View("list_test_sets", NO_ROLE, "View the test sets")
    LIST_METRICS = View("list_metrics", NO_ROLE, "View the metrics")
    SIZE = Read("size", NO_ROLE, "Ask how many rows are needed")
    WHOAMI = View("whoami", NO_ROLE, "View their account")
    SHOW_KEY = View("show_key", NO_ROLE, "View the public key")
    ADD_USER = Read("add_user", NO_ROLE, "Add a user")
    IMPORT_USERS = Read("import_users", NO_ROLE, "Import people")
    LIST_USERS = View("list_users", NO_ROLE, "View the users")
    CHANGE_USER = Read("change_user", NO_ROLE, "Change a user")
    UNBIND_USER = Read(
        "unbind_user", NO_ROLE, "Unbind a user", "Unbound a user from single sign-on"
    )
    ADD_TEAM = Read("add_team", NO_ROLE, "Add a team")
    LIST_TEAMS = View("list_teams", NO_ROLE, "View the teams")
    CREATE_TOKEN = Read("create_token", NO_ROLE, "Issue a token")
    LIST_TOKENS = View("list_tokens", NO_ROLE, "View tokens")
    REVOKE_TOKEN = Read("revoke_token", NO_ROLE, "Revoke a token")
    BEGIN_UPLOAD = Read("begin_upload", NO_ROLE, "Start an upload")
    UPLOAD = Read("upload", NO_ROLE, "Send a file's bytes")
    LIST_UPLOADS = View("list_uploads", NO_ROLE, "View their uploads")
    SHOW_UPLOAD = View("show_upload", NO_ROLE, "View an upload")
    FETCH_UPLOAD = Read("fetch_upload", NO_ROLE, "Download an upload")
    DELETE_UPLOAD = Read("delete_upload", NO_ROLE, "Delete an upload")
    EXPIRE_UPLOAD = Read(
        "expire_upload", NO_ROLE, "Expire an upload", "An unfinished upload expired"
    )
    FAILED_LOGINS = Read(
        "failed_logins", NO_ROLE, "Get in without a working token", "Tried without a working token"
    )
    RATE_LIMITED = Read("rate_limited", NO_ROLE, "Send too many requests")


KINDS: dict[str, Kind] = {action.value: action.kind for action in Action}
CHANGES = {name: kind for name, kind in KINDS.items() if isinstance(kind, Change)}
LATEST_VERSION = max(kind.highest_version for kind in KINDS.values())

FREEZES = frozenset({Action.FREEZE, Action.INHERIT})
SCORINGS = frozenset({Action.SUBMIT, Action.SCORE_JOB, Action.RESCORE})
ROLE_CHANGES = (
    *(Action.GRANT, Action.ADD_RUNNER, Action.REVOKE, Action.TRANSFER),
    *(Action.JOIN_TEAM, Action.LEAVE_TEAM),
)
# All that can still be done with a set that is erased.
AFTER_ERASURE = frozenset(
    {*ROLE_CHANGES, Action.LIST_GRANTS, Action.ERASE, Action.PREVIEW_ERASURE, Action.RESTORE}
    | {Action.READ_LOG, Action.PROVE, Action.EXPORT}
)
# Their bodies hold no free text, so erasing leaves them whole, and no vault may restate them.
TEXTLESS = frozenset(
    {*ROLE_CHANGES, Action.QUEUE_JOB, Action.LEASE_JOB, Action.FAIL_JOB, Action.CANCEL_JOB}
    | {Action.PLAN, Action.PICK, Action.SET_GATE, Action.EXPORT, Action.RESTORE}
) - {Action.TRANSFER}


def roles_for(action: Action) -> frozenset[Role]:
    """The roles on a test set that allow `action`."""
    return action.kind.roles
