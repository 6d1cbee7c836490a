"""A candidate's one verdict, by the rule and the baseline that stood before its look."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, Field

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.evidence.reading import Format
from holdout.protocol.options import run
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.metrics import Better, Metric, Score, gaps
from holdout_service.metrics.gaps import Verdict
from holdout_service.models import Request, ShortText
from holdout_service.store.schema import Submission, TestSet
from holdout_service.vault.core.access import Access, peek, write
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.erased import worn_note
from holdout_service.vault.core.gates import (
    Beginning,
    Finding,
    GateRule,
    Logged,
    SliceName,
    logged,
    looks_of,
    present,
    production,
    require_shared,
    spec_in,
    standing,
    verdict_on,
)
from holdout_service.vault.core.leaks import leak_notes, leak_of
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.pairs import PublicPair, SliceDifference
from holdout_service.vault.core.release import (
    Released,
    Rows,
    names_slices,
    release_of,
    shown_rows,
)
from holdout_service.vault.core.scoring import pinned_metrics
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.evidence.receipts import Receipt, receipt_of_entries
from holdout_service.vault.gating.history import Deed, RuleInfo, deed_of
from holdout_service.vault.gating.terms import require_no_leak, scored

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unclear", "pass")


class VerdictRequest(Request):
    spec: ShortText


class Check(Finding):
    limit: float = Field(description="The margin, or the score to reach.")
    score: Score | None = Field(
        default=None,
        description="The score, or for a margin the candidate's minus the baseline's. "
        "Null while either is withheld.",
    )
    rows_needed: int | None = Field(
        default=None, description="To settle it, if it is unclear. It follows from `score` alone."
    )


class Judgement(Deed):
    test_set: str
    spec: str
    name: str | None
    verdict: Verdict
    replayed: bool
    rule: RuleInfo
    baseline: str | None = Field(description="What was in production before it was scored.")
    baseline_name: str | None
    candidates: int = Field(description="Looks spent against that baseline, up to this verdict.")
    on: Rows
    rows: int
    checks: list[Check]
    slices: list[SliceDifference] | None = Field(
        description="For those who may see slices. a is the candidate, and b the baseline."
    )
    notes: list[Note]
    receipt: Receipt


class _LoggedVerdict(BaseModel):
    verdict: Verdict
    rule: int
    promotion: int | None
    baseline: str | None
    candidates: int
    checks: list[Finding]


@dataclass(frozen=True)
class _Case:
    """All of it was fixed when the candidate was scored, so no lock is needed to read it."""

    candidate: Submission
    beginning: Beginning
    rule: RuleInfo
    promotion: Logged | None
    baseline: Submission | None

    @property
    def is_unchanged(self) -> bool:
        return self.baseline is not None and self.baseline.look_id == self.candidate.look_id


def judge(caller: Caller, name: str, request: VerdictRequest) -> Judgement:
    # 1. What stood before its look, and what of the two scores may this caller see?
    with peek(caller, name, Action.GATE) as access:
        test_set, case = access.test_set, _case(access, request.spec)
        spec, baseline = case.candidate.spec, case.baseline
        shown = release_of(access, case.candidate)
        shown_baseline = release_of(access, baseline) if baseline else Released()
        pair = None
        if baseline and case.rule.needs_baseline and not case.is_unchanged:
            contents = Contents.of(access)
            predictions = [contents.predictions(side.look) for side in (case.candidate, baseline)]
            pair = PublicPair.of(test_set, contents.answers(), *predictions)

    # 2. Judge it, with no connection held.
    chosen = {metric.name: metric for metric in pinned_metrics(test_set)}
    checks, slices = list(_limit_checks(case, shown, chosen)), None
    if pair and case.rule.margin is not None:
        metric = chosen[case.rule.metric]
        checks.insert(0, _margin_check(pair, metric, case.rule.margin, shown, shown_baseline))
    if pair and case.rule.each_slice:
        check, slices = _slice_check(
            pair, chosen[case.rule.metric], case.rule, shown, shown_baseline
        )
        checks.append(check)
    if case.is_unchanged:  # It meets no limit: free twins under new limits would bisect its score.
        checks = [Check(check="unchanged", metric=case.rule.metric, verdict="pass", limit=0)]

    # 3. Log it once. What was logged is the answer from then on.
    with write(caller, name, Action.GATE) as locked:
        require_no_leak(locked.session.get_one(Submission, spec.id))
        if first := verdict_on(locked, spec):
            locked.log({"entry": first.entry}, outcome=Outcome.REPLAYED, entrant=spec.entrant)
        else:
            locked.log(_to_log(locked, case, checks).model_dump(), entrant=spec.entrant)
        entry = first or verdict_on(locked, spec)
        assert entry
        decided = _LoggedVerdict(**entry.body)
        rows = test_set.layout["rows"] - test_set.private_rows
        return Judgement(
            **deed_of(entry),
            test_set=name,
            spec=spec.hash,
            name=spec.name,
            verdict=decided.verdict,
            replayed=first is not None,
            rule=case.rule,
            baseline=decided.baseline,
            baseline_name=baseline.spec.name if baseline else None,
            candidates=decided.candidates,
            on=shown_rows(test_set),
            rows=rows,
            checks=[
                _as_decided(check, finding, chosen[check.metric], rows)
                for check, finding in zip(checks, decided.checks, strict=True)
            ],
            slices=slices,
            notes=list(_notes(locked, case, shown, shown_baseline)),
            receipt=_receipt(locked, case, entry),
        )


def _case(access: Access, reference: str) -> _Case:
    require_shared(access)
    session, test_set = access.session, access.test_set
    spec = find_spec(access, reference)
    access.caller.spec = spec.hash
    candidate = scored(access, spec)
    require_no_leak(candidate)
    looks, beginnings = looks_of(session, test_set)
    rules, promotions = (
        logged(session, test_set, act) for act in (Action.SET_GATE, Action.PROMOTE)
    )
    # Production's own predictions, as after a change to a comment, are judged against themselves.
    then = standing(promotions, candidate.entry)
    is_unchanged = then is not None and looks[str(then.spec)] == candidate.look.number
    beginning = Beginning(None, candidate.entry) if is_unchanged else beginnings[looks[spec.hash]]
    rule, promotion = standing(rules, beginning.entry), standing(promotions, beginning.entry)
    when = f"when the predictions of {spec.display_name} were first scored"
    if beginning.queued:
        when = f"when the job that scored the predictions of {spec.display_name} was queued"
    if candidate.look.is_inherited and not is_unchanged:
        raise Refusal(
            Code.CONFLICT,
            f"Spec {spec.display_name} was scored on an earlier version of {test_set.name}, whose "
            "gate judges it. Find that among the links.",
            options=[run("show", test_set.name)],
            cause="inherited",
        )
    if rule is None:
        raise Refusal(
            Code.CONFLICT,
            f"{test_set.name} had no gate {when}. A rule holds only for later scores.",
            options=[] if present(access, Action.SET_GATE) else [run("set_gate", test_set.name)],
            cause="no_gate",
        )
    info = RuleInfo(**rule.body, **deed_of(rule))
    if promotion is None and info.needs_baseline:
        raise Refusal(
            Code.CONFLICT,
            f"Nothing was in production {when}, so there is no baseline. A custodian promotes the "
            "first model, and later ones are judged against it.",
            options=[] if present(access, Action.PROMOTE) else [run("promote", test_set.name)],
            cause="no_production",
        )
    baseline = session.get_one(Submission, spec_in(access, promotion).id) if promotion else None
    return _Case(candidate, beginning, info, promotion, baseline)


def _limit_checks(case: _Case, shown: Released, chosen: dict[str, Metric]) -> Iterator[Check]:
    for name, limit in (case.rule.at_least | case.rule.at_most).items():
        stored, better = case.candidate.look.scores.get(name), chosen[name].better
        yield Check(
            check="at_least" if better is Better.HIGHER else "at_most",
            metric=name,
            verdict=gaps.judge(Score(**stored), limit, better) if stored else "fail",
            limit=limit,
            score=(shown.scores or {}).get(name),
        )


def _margin_check(
    pair: PublicPair, metric: Metric, margin: float, a: Released, b: Released
) -> Check:
    found, score = gaps.gap(metric, pair.truth, pair.a, pair.b), None
    of_a, of_b = ((side.scores or {}).get(metric.name) for side in (a, b))
    if found.difference and of_a and of_b:
        digits = pair.test_set.digits
        score = metrics.rounded_difference(found.difference, of_a, of_b, metric, digits)
    verdict = gaps.judge_gap(found, margin, metric)
    return Check(check="margin", metric=metric.name, verdict=verdict, limit=margin, score=score)


def _slice_check(
    pair: PublicPair, metric: Metric, rule: GateRule, a: Released, b: Released
) -> tuple[Check, list[SliceDifference] | None]:
    """Name one slice only: which of twenty fail would be twenty bits about the labels."""
    found, margin = pair.slice_gaps(metric), rule.slice_margin
    worst = gaps.clearest_failure(found, margin, metric)
    verdict: Verdict = "fail" if worst else "pass" if found else "unclear"
    check = Check(check="slices", metric=metric.name, verdict=verdict, limit=margin)
    if worst and names_slices(pair.test_set):
        check.slice = SliceName(column=worst[0], value=worst[1])
    if a.slices is None or b.slices is None:
        return check, None
    return check, pair.released_slices(metric, found, a.slices, b.slices, margin)


def _to_log(access: Access, case: _Case, checks: list[Check]) -> _LoggedVerdict:
    look = case.baseline.look.number if case.baseline else None
    versions = lineage(access.session, access.test_set)
    versions = versions[: [version.id for version in versions].index(access.test_set.id) + 1]
    return _LoggedVerdict(
        verdict=min((check.verdict for check in checks), key=_WORST_FIRST.index),
        rule=case.rule.entry,
        promotion=case.promotion.entry if case.promotion else None,
        baseline=case.promotion.spec if case.promotion else None,
        candidates=sum(len(_tried(access, version, look)) for version in versions),
        checks=[Finding(**dict(check)) for check in checks],
    )


def _tried(access: Access, version: TestSet, baseline_look: int | None) -> list[Beginning]:
    """Return the looks that began against these predictions, whether or not a verdict was asked.

    A look keeps its number through amendments, and counts in the version that spent it.
    """
    looks, beginnings = looks_of(access.session, version)
    promotions = logged(access.session, version, Action.PROMOTE)
    inherited = {
        looks[str(entry.spec)] for entry in logged(access.session, version, Action.RESCORE)
    }

    def baseline_at(beginning: Beginning) -> int | None:
        promotion = standing(promotions, beginning.entry)
        return looks[str(promotion.spec)] if promotion else None

    own = (beginning for look, beginning in beginnings.items() if look not in inherited)
    return [beginning for beginning in own if baseline_at(beginning) == baseline_look]


def _as_decided(check: Check, finding: Finding, metric: Metric, rows: int) -> Check:
    """Return the check with its logged verdict, and an interval that does not contradict that."""
    score, needed = check.score, None
    limit = gaps.worse_by(check.limit, metric) if check.check == "margin" else check.limit
    if score:
        score = gaps.agreeing(score, finding.verdict, limit, metric.better)
        needed = gaps.rows_to_settle(score, limit, rows) if finding.verdict == "unclear" else None
    return Check(**dict(finding), limit=check.limit, score=score, rows_needed=needed)


def _notes(access: Access, case: _Case, shown: Released, baseline: Released) -> Iterator[Note]:
    test_set, candidate = access.test_set, case.candidate
    is_withheld = shown.withheld or (baseline.withheld and case.rule.needs_baseline)
    if is_withheld and not case.is_unchanged:
        yield Note("withheld", "A score is withheld, so the verdict comes without its figures.")
    yield from leak_notes(candidate, leak_of(access, candidate))
    if test_set.erased_looks:
        yield worn_note(test_set.erased_looks)
    if case.baseline and case.baseline.leak:
        yield Note("baseline_leak", "A leak inflates the baseline's score, so it is hard to match.")
    judged_looks = candidate.look_id, case.baseline and case.baseline.look_id
    if (now := production(access)) and scored(access, now).look_id not in judged_looks:
        message = f"{now.display_name} is in production now. This verdict is not against it."
        yield Note("production_changed", message)
    rules = logged(access.session, test_set, Action.SET_GATE)
    if rules[-1].entry != case.rule.entry:
        yield Note(
            "rule_changed", "The rule has changed since. This is by the one that stood then."
        )
    tried = _tried(access, test_set, case.baseline.look.number if case.baseline else None)
    if any(rules[0].entry < beginning.entry < case.rule.entry for beginning in tried):
        message = (
            "This rule replaced another after candidates had been tried against this baseline."
        )
        yield Note("rule_replaced", message)
    if test_set.amended_at:
        message = f"{test_set.name} has been amended. This verdict is by its labels from before."
        yield Note("verdict_before_amendment", message)


def _receipt(access: Access, case: _Case, verdict: Logged) -> Receipt:
    beginning, promotion = case.beginning, case.promotion
    indexes = {0, case.rule.entry, beginning.entry, beginning.scored, case.candidate.entry}
    indexes |= {verdict.entry, *([promotion.entry] if promotion else [])}
    if case.baseline and case.is_unchanged:
        indexes.add(case.baseline.entry)
    return receipt_of_entries(access, Format.VERDICT, sorted(indexes), case.candidate.look_id)
