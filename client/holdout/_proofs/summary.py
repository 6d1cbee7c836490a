"""What `verify` proved, in sentences."""

import json
from collections.abc import Iterator

from holdout._client.replies import Json
from holdout._views import origins
from holdout._views.leaks import leak_sentence
from holdout._views.words import format_score
from holdout.protocol.actions import EVERYONE
from holdout.protocol.evidence.bodies import is_number
from holdout.protocol.specs import short
from holdout.protocol.wording import printable


def summary(raw: Json) -> list[str]:
    """The lines about the files that passed."""
    passed = [file for file in raw["files"] if file["verdict"] == "verified"]
    lines = [line for file in passed for line in _account(file)]
    if raw["one_history"] and len(passed) > 1:
        lines.append("These files belong to one history.")
    elif raw["verified"] and not raw["one_history"]:
        lines.append(
            "Not proved: that these files belong to one history. They do not contradict each "
            "other, but only a later export can link them."
        )
    if passed:
        lines.append(f"Signed by {raw['key']}")
    return list(map(printable, lines))


def _account(file: Json) -> Iterator[str]:
    if file["kind"] == "report":
        yield f"{file['file']}: a report on {file['test_set']}, as the vault wrote it."
        yield f"  It was written at {file['written_at']} for {file['written_for']}."
        yield f"  Entry {file['entry']:,} of {file['logged_in']} holds its SHA-256."
        return
    if file["kind"] == "checkpoint":
        yield f"{file['file']}: a checkpoint of the log {file['log']}, at {file['size']:,} entries."
        return
    if file["kind"] == "verdict":
        yield f"{file['file']}: a verdict of the gate of {file['test_set']}, from {file['until']}."
        yield from (f"  {line}" for line in _verdict(file))
        return
    whole = "the whole history" if file["kind"] == "export" else "one entrant's part of the history"
    what = "a receipt for a score on" if file["kind"] == "receipt" else f"{whole} of"
    yield f"{file['file']}: {what} {file['test_set']}, verified up to {file['until']}."
    details = _receipt(file) if file["kind"] == "receipt" else _history(file)
    yield from (f"  {line}" for line in details)
    if file["erased_looks"]:
        yield f"  Looks at the same rows in sets that were erased before: {file['erased_looks']:,}."
    gone = "were erased or are withheld" if file.get("erased") else "are still withheld"
    yield (
        f"  Entries whose details {gone}: {file['sealed']:,} of {file['entries']:,}"
        + (f", {file['sealed_scores']:,} of them with scores." if file["sealed"] else ".")
    )


def _receipt(file: Json) -> Iterator[str]:
    yield f"Spec {file['spec']}" + (f" ({file['name']})" if file["name"] else "")
    if file["inherited"]:
        yield f"was inherited from an amended set, and scored anew at {file['scored_at']}."
    else:
        yield f"was frozen at {file['frozen_at']} by {file['frozen_by']},"
        yield f"and then scored at {file['scored_at']} by {file['scored_by']}."
    yield from _origin(file)
    if file["hidden_inputs"]:
        yield "The set was sealed with hidden inputs."
    whose = "" if file["entrant"] == EVERYONE else f" of {file['entrant']}"
    yield f"Look {file['look']}{whose}:" + (" withheld." if file["scores"] is None else "")
    for label, key in (("", ""), ("private ", "private_")):
        for name, score in (file[f"{key}scores"] or {}).items():
            # No check covers a score's other keys.
            numbers = {part: value for part, value in score.items() if is_number(value)}
            yield f"  {label}{name} {format_score(numbers)}"
        yield from (f"  {label}{name} could not be computed" for name in file[f"{key}failed"])
    if file["leak"]:
        yield leak_sentence(file["leak"])
    if file["by_custodian"]:
        yield "It was submitted by a custodian, who may have seen the labels."
    yield "Not shown by a receipt: later leaks, other attempts, roles and budget. See an export."


def _verdict(file: Json) -> Iterator[str]:
    yield f"Spec {file['spec']}: {file['gate']}"
    yield f"Baseline {file['baseline'] or 'none'}. Candidates tried: {file['candidates']:,}."
    yield f"Rule {json.dumps(file['rule'])}, set at {file['rule_set_at']} by {file['rule_set_by']}."
    if file["look_began_at"]:
        yield f"Both were logged before its look began, at {file['look_began_at']}."
    else:
        yield "It has the baseline's own predictions, and so passes unchanged."
    yield "Not shown by a receipt: that no others replaced them in between. See an export."


def _origin(file: Json) -> Iterator[str]:
    if file["inherited"] and file["scores"] is None:  # which seals how it was made
        return
    yield origins.sentence(ran := file["ran"])
    if ran:
        yield f"  runner {ran['runner']}"
        yield f"  bundle {ran['bundle']}"
        yield f"  environment {ran['environment'] or 'withheld with the score'}"
        yield origins.ON_TRUST


def _history(file: Json) -> Iterator[str]:
    if erased := file["erased"]:
        yield f"The set was erased at {erased['at']} by {erased['by']}: {erased['reason']}"
        yield (
            f"Entries that lost their free text: {erased['restated']:,}. Their budgets, dates and "
            "scores are as the vault restated them. Add earlier files to check the rules there."
        )
    yield (
        f"Specs frozen: {file['specs']:,}. Scored: {file['scored']:,}. Looks spent: "
        f"{file['looks']:,}. Top-ups: {file['top_ups']:,}. Refused requests: {file['refusals']:,}."
    )
    yield "Each spec was frozen before it was scored, and was scored at most once per entrant."
    yield "Looks were spent in order and within budget, on nothing sent after closing."
    if file["kind"] == "export":
        yield "Everyone who acted held the role for it."
    else:
        yield "Not shown before the reveal: roles, other entrants, and that no entry is left out."
    if file["hidden_inputs"]:
        fetched = " Until retirement, only runners got them." if file["kind"] == "export" else ""
        yield f"The inputs were hidden, and only jobs were scored.{fetched}"
    if file["run"] + file["fitted_and_run"]:
        yield (
            f"Scores fitted and run: {file['fitted_and_run']:,}. Run: {file['run']:,}. "
            f"Declared: {file['declared']:,}."
        )
        yield "Each job was of its spec's bundle, and was answered by the runner that leased it."
        yield origins.ON_TRUST
    if file["verdicts"]:
        yield f"Verdicts: {file['verdicts']:,}, each by the rule and baseline from before its look."
    if file["failed_jobs"]:
        yield f"Jobs that saw the test rows and got no score: {file['failed_jobs']:,}."
    if file["inherited"]:
        yield f"Scores inherited from an amended set, which has its own log: {file['inherited']:,}."
    for leak in file["leaks"]:
        whose = "" if leak["entrant"] == EVERYONE else f" of {leak['entrant']}"
        yield f"Spec {short(leak['spec'] or '')}{whose}: {leak_sentence(leak)}"
    yield from file["restores"]
    if file["parts"]:
        yield (
            "The labels and predictions match their logged fingerprints. "
            "`holdout-server check` recomputes the scores."
        )
