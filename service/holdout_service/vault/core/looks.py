"""How a submission is recognised when it comes again, and how its score is logged."""

from functools import partial

from holdout.protocol.actions import Action, Outcome
from holdout_service.accounts.callers import Body
from holdout_service.metrics import METHOD
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Opens, Spec, Submission
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.contents import Fingerprints
from holdout_service.vault.core.scoring import failed


def file_fingerprint(access: Access, digest: bytes) -> bytes:
    return fingerprint(access.caller.runtime.fingerprint_key, access.test_set.id, digest)


def look_fingerprint(access: Access, of_file: bytes, spec: Spec) -> bytes:
    """Bound to the entrant, since the log shows it and rivals must not see that files are equal."""
    key = access.caller.runtime.fingerprint_key
    return fingerprint(key, of_file, spec.entrant, repr(spec.threshold))


def log_score(
    access: Locked,
    submission: Submission,
    outcome: Outcome,
    kept: Fingerprints | None,
    action: Action = Action.SUBMIT,
    beside: Body | None = None,
) -> int:
    """Returns the entry's index. `kept` is of the predictions, unless they were known."""
    spec, look = submission.spec, submission.look

    def scored(kind: str, scores: Body) -> Body:
        missing = failed(access.test_set, scores)
        return {
            kind: scores,
            **({"failed": missing} if missing else {}),
            # Known predictions repeat a score that an earlier method may have made.
            **({"method": METHOD} if outcome is Outcome.OK else {}),
        }

    body = {
        **scored("scores", look.scores),
        "predictions_fingerprint": look.fingerprint.hex(),
        "by_custodian": submission.by_custodian,
        **({"fingerprints": kept} if kept else {}),
        **({"leak": submission.leak} if submission.leak else {}),
        **(beside or {}),
    }
    log = partial(access.log, entrant=spec.entrant, spec=spec.hash, look=look.number)
    entry = log(body, action=action, outcome=outcome, opens=Opens.WITH_SCORE)
    if look.private_scores is not None:
        private = scored("private_scores", look.private_scores)
        log(private, action=Action.SCORE_PRIVATE, opens=Opens.AT_REVEAL)
    return entry
