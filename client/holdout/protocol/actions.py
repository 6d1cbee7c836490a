"""The words of the log, and which role may do what."""

from enum import StrEnum, auto

# Entrants that are no user or team.
EVERYONE = "everyone"  # all who submit to a shared set
BASELINES = "baselines"  # the custodians of a competition


class Role(StrEnum):
    CUSTODIAN = auto()
    SUBMITTER = auto()
    REVIEWER = auto()


class Outcome(StrEnum):
    OK = auto()
    REPLAYED = auto()  # the same request again: answered as before, and nothing changed
    KNOWN = auto()  # a new spec with predictions that were scored before: no look spent
    REFUSED = auto()


class Action(StrEnum):
    # In a test set's log.
    SEAL = auto()
    WARN = auto()  # what the vault noticed about a set, for its custodians and reviewers
    LINK = auto()  # a later set replaces this one, or has the same rows
    AMEND = auto()  # a successor with other labels or settings takes over
    PREVIEW_AMENDMENT = auto()
    TRY_CORRECTIONS = auto()  # a custodian learns how many labels a file would change
    INHERIT = auto()  # in that successor: a spec from the amended set
    RESCORE = auto()  # and its predictions, scored again
    SHOW = auto()
    SHOW_AMENDMENT = auto()
    DESCRIBE = auto()
    GRANT = auto()
    REVOKE = auto()
    TRANSFER = auto()
    LIST_GRANTS = auto()
    FREEZE = auto()
    LIST_SPECS = auto()
    SHOW_SPEC = auto()
    FETCH_TEMPLATE = auto()
    FETCH_INPUTS = auto()
    FETCH_LABELS = auto()
    FETCH_TRAIN = auto()
    FETCH_DEV = auto()
    FETCH_FOLDS = auto()
    CHECK = auto()
    CHECK_DEV = auto()
    CHECK_LEAKS = auto()
    MARK_LEAK = auto()  # a leak that was found after its spec was scored
    PREVIEW_PLAN = auto()
    PLAN = auto()
    COMPLETE_PLAN = auto()
    ABANDON_PLAN = auto()
    LIST_PLANS = auto()
    SHOW_PLAN = auto()
    SUBMIT = auto()
    SCORE_PRIVATE = auto()  # follows a submit, so that its body can open later than the submit's
    COMPARE = auto()
    LEADERBOARD = auto()
    PICK = auto()
    TOP_UP = auto()
    RESCHEDULE = auto()
    DISQUALIFY = auto()
    CLOSE = auto()
    REVEAL = auto()
    RETIRE = auto()
    RECEIPT = auto()
    EXPORT = auto()
    REPORT = auto()

    # In both kinds of log.
    READ_LOG = auto()
    PROVE = auto()  # a checkpoint or a proof; logged only when refused
    JOIN_TEAM = auto()
    LEAVE_TEAM = auto()
    RESTORE = auto()

    # In the vault's own log.
    CREATE_VAULT = auto()
    BACKUP = auto()
    ROTATE_KEY = auto()
    SIGN_IN = auto()
    SIGN_OUT = auto()
    PREVIEW = auto()  # a trial of sealing, which stores nothing
    LIST_TEST_SETS = auto()
    LIST_METRICS = auto()
    SIZE = auto()
    WHOAMI = auto()
    SHOW_KEY = auto()
    ADD_USER = auto()
    IMPORT_USERS = auto()
    LIST_USERS = auto()
    CHANGE_USER = auto()
    UNBIND_USER = auto()  # from their identity at the single sign-on provider
    ADD_TEAM = auto()
    LIST_TEAMS = auto()
    CREATE_TOKEN = auto()
    LIST_TOKENS = auto()
    REVOKE_TOKEN = auto()
    FAILED_LOGINS = auto()
    RATE_LIMITED = auto()


FREEZES = frozenset({Action.FREEZE, Action.INHERIT})
SCORINGS = frozenset({Action.SUBMIT, Action.RESCORE})
ROLE_CHANGES = (Action.GRANT, Action.REVOKE, Action.TRANSFER, Action.JOIN_TEAM, Action.LEAVE_TEAM)

_CUSTODIANS = frozenset({Role.CUSTODIAN})
_SUBMITTERS = frozenset({Role.CUSTODIAN, Role.SUBMITTER})
_ANY_ROLE = frozenset(Role)

# The verifier holds every log ever written to these, so those of changes are fixed for good.
_NEEDS = {
    Action.DESCRIBE: _CUSTODIANS,
    Action.LINK: _CUSTODIANS,
    Action.AMEND: _CUSTODIANS,
    Action.PREVIEW_AMENDMENT: _CUSTODIANS,
    Action.TRY_CORRECTIONS: _CUSTODIANS,
    Action.INHERIT: _CUSTODIANS,
    Action.RESCORE: _CUSTODIANS,
    Action.GRANT: _CUSTODIANS,
    Action.REVOKE: _CUSTODIANS,
    Action.TOP_UP: _CUSTODIANS,
    Action.RESCHEDULE: _CUSTODIANS,
    Action.DISQUALIFY: _CUSTODIANS,
    Action.CLOSE: _CUSTODIANS,
    Action.REVEAL: _CUSTODIANS,
    Action.RETIRE: _CUSTODIANS,
    Action.FETCH_LABELS: _CUSTODIANS,
    Action.LIST_GRANTS: frozenset({Role.CUSTODIAN, Role.REVIEWER}),
    Action.FREEZE: _SUBMITTERS,
    Action.CHECK: _SUBMITTERS,
    Action.CHECK_DEV: _SUBMITTERS,
    Action.CHECK_LEAKS: _SUBMITTERS,
    Action.MARK_LEAK: _SUBMITTERS,
    Action.PREVIEW_PLAN: _SUBMITTERS,
    Action.PLAN: _SUBMITTERS,
    Action.COMPLETE_PLAN: _SUBMITTERS,
    Action.ABANDON_PLAN: _SUBMITTERS,
    Action.SUBMIT: _SUBMITTERS,
    Action.SCORE_PRIVATE: _SUBMITTERS,
    Action.PICK: frozenset({Role.SUBMITTER}),
    Action.SEAL: _ANY_ROLE,  # on a set that exists, it is a repeat, which only reads
    Action.SHOW: _ANY_ROLE,
    Action.SHOW_AMENDMENT: _ANY_ROLE,
    Action.LIST_SPECS: _ANY_ROLE,
    Action.SHOW_SPEC: _ANY_ROLE,
    Action.LIST_PLANS: _ANY_ROLE,
    Action.SHOW_PLAN: _ANY_ROLE,
    Action.FETCH_TEMPLATE: _ANY_ROLE,
    Action.FETCH_INPUTS: _ANY_ROLE,
    Action.FETCH_TRAIN: _ANY_ROLE,
    Action.FETCH_DEV: _ANY_ROLE,
    Action.FETCH_FOLDS: _ANY_ROLE,
    Action.COMPARE: _ANY_ROLE,
    Action.LEADERBOARD: _ANY_ROLE,
    Action.RECEIPT: _ANY_ROLE,
    Action.EXPORT: _ANY_ROLE,
    Action.REPORT: _ANY_ROLE,
    Action.READ_LOG: _ANY_ROLE,
    Action.PROVE: _ANY_ROLE,
}


def roles_for(action: Action) -> frozenset[Role]:
    """The roles on a test set that allow `action`. None does, unless it is listed above."""
    return _NEEDS.get(action, frozenset())
