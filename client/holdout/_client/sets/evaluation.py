"""One line in a training script: from a model to its one test score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, Unpack, overload

from holdout._client.errors import LeakFound, NotFound, Unreachable
from holdout._client.replies import Json, Note
from holdout._client.requests import File
from holdout._client.results import Check, Result, with_notes
from holdout._client.sets.freezing import FreezeOptions, as_leaked, dev_values, freeze_request
from holdout._client.sets.scoring import IfScored, Part, Scoring, require_one_of
from holdout._client.specs import Spec, SpecLike, reference_to
from holdout._models.describe import describe, spec_hash
from holdout._models.describe.estimators import cv_as_dev_score
from holdout._models.evaluate import Predictor
from holdout._models.evaluate.checks import FitCheck
from holdout._models.evaluate.fitting import Fitted, fit_model
from holdout._models.evaluate.frozen import FITS, require_as_frozen
from holdout._models.evaluate.refits import LeakedTransform
from holdout._models.evaluate.training import as_pandas
from holdout._models.evaluate.transforms import reached_transforms
from holdout._models.mlflow import log_result
from holdout.protocol.fits import LEAKED_TRANSFORM, WIDE_FIT, wide_fit_message
from holdout.protocol.options import Option


class EvaluateOptions(FreezeOptions, total=False):
    fit: bool | Literal["train", "train+dev"]  # fit a copy of the model on the set's own rows
    features: str | Sequence[str] | None  # where the model does not tell; one name gives a Series
    columns: Sequence[Any] | None  # the targets of a model's several outputs, in order
    threshold: float | None  # the probability above which a row is positive
    inputs: Any  # the test rows as a frame, for a set that was sealed without them
    spec: SpecLike | None  # frozen beforehand
    if_scored: IfScored
    accept_leak: str | None  # why it is scored, unranked, in spite of a leak


@dataclass(frozen=True, kw_only=True)
class _Candidate:
    """A fitted model on its way to a score."""

    predictor: Predictor
    request: Json
    """What would freeze it."""
    train: Any
    inputs: Any
    is_fitted_here: bool
    is_order_given: bool
    accept_leak: str | None


class Evaluation(Scoring):
    @overload
    def evaluate(
        self, model: Any, *, on: Literal["test"] = "test", **options: Unpack[EvaluateOptions]
    ) -> Result: ...
    @overload
    def evaluate(
        self, model: Any, *, on: Literal["dev"], **options: Unpack[EvaluateOptions]
    ) -> Check: ...
    def evaluate(
        self, model: Any, *, on: Part = "test", **options: Unpack[EvaluateOptions]
    ) -> Result | Check:
        """Freeze a model, fetch the inputs, predict what the metrics need, and submit.

        `model` follows scikit-learn's conventions. `fit=True` fits a copy of it on the set's train
        part, a search by the set's folds; `fit="train+dev"` then refits it on both parts. The
        answer's `model` is that copy. Without `fit`, the model is fitted already, on `train`.

        `on="dev"` rehearses on the dev rows, freezing and spending nothing. `if_scored="return"`
        gives a scored spec's result without predicting. The other options are those of `freeze`,
        and `features`, `columns`, `threshold`, `inputs` and `spec`.

        Before a look is spent, it raises `InvalidPipeline` for a model that does not suit the set,
        was fitted on rescaled rows, or is not the one frozen in `spec`. It raises `LeakFound` if
        `train` holds too many of the rows to be scored, or a transform was fitted on other rows
        than `train`, unless `accept_leak` gives a reason.
        """
        if_scored = options.pop("if_scored", "raise")
        accept_leak = options.pop("accept_leak", None)
        require_one_of("on", on, "test", "dev")
        require_one_of("if_scored", if_scored, "raise", "return")
        returns_first = if_scored == "return" and on == "test"
        fit = _fit_rule(options)
        inputs, train = options.pop("inputs", None), options.get("train")
        features, columns = options.pop("features", None), options.pop("columns", None)
        spec = self._frozen_before(options)
        if returns_first and spec and spec.result:
            return _replayed(spec.result)

        frozen = (spec.pipeline if spec else None) or {}
        threshold = frozen.get("threshold") if spec else options.pop("threshold", None)
        search: Json = {}
        if fit:
            describe(model)  # What cannot be frozen is refused before a long fit.
            fitted, train = self._fit(model, fit, on, features or frozen.get("features"))
            predictor, search = Predictor.of_fitted(fitted, self.info, threshold), fitted.search
            options["train"] = train
        else:
            predictor = Predictor.of(
                model,
                self.info,
                inputs=inputs if on == "test" else None,
                train=train,
                features=features,
                columns=columns,
                threshold=threshold,
            )
        if spec:
            require_as_frozen(frozen, model, predictor, train, fit)
            request: Json = {"pipeline": frozen}
        elif fit:
            request = _request_to_fit(model, options, search)
            request["pipeline"] |= predictor.additions() | {"fit": fit}
        else:
            request = freeze_request(model, options, reached_transforms(model))
            request["pipeline"] |= predictor.additions()
        candidate = _Candidate(
            predictor=predictor,
            request=request,
            train=fitted.rows if fit else train,
            inputs=inputs,
            is_fitted_here=bool(fit),
            is_order_given=features is not None,
            accept_leak=accept_leak,
        )
        copy = predictor.outputs.model if fit else None
        if on == "dev":
            return replace(self._rehearse(candidate), model=copy)
        spec = spec or self._freeze_rehearsed(candidate, options)
        return replace(self._score(candidate, spec, if_scored), model=copy)

    def _fit(self, model: Any, fit: str, on: Part, features: Any) -> tuple[Fitted, Any]:
        """The fitted copy, and the rows that `fit` names. A rehearsal leaves out the dev rows."""
        import pandas as pd

        tables = self.info["tables"]
        if "train" not in tables:
            raise NotFound(
                f"{self.name} was sealed without training rows, so fit= has none to fit on. Fit "
                "the model yourself, and pass its rows as train=."
            )
        train = self.train().to_pandas()
        dev = self.dev().to_pandas() if fit == "train+dev" else None
        fitted = fit_model(
            model,
            self.info,
            train,
            dev=dev if on == "test" else None,
            folds=self.folds() if "folds" in tables else None,
            features=features,
        )
        return fitted, train if dev is None else pd.concat([train, dev], ignore_index=True)

    def _score(self, candidate: _Candidate, spec: Spec, if_scored: IfScored) -> Result:
        spec = self._with_leak_check(spec, candidate.train)
        if if_scored == "return" and spec.result:
            return _replayed(spec.result)
        rows = as_pandas(self.inputs(spec) if candidate.inputs is None else candidate.inputs)
        files = self._predict(candidate.predictor, rows)
        is_refused = (spec.raw["leaks"] or {}).get("too_large") and not candidate.accept_leak
        if not (spec.result or is_refused) and (leak := self._check_fit(candidate, rows, "test")):
            spec = self._freeze_leaked(spec, leak)
        return self._submit(spec.hash, files, {"accept_leak": candidate.accept_leak}, if_scored)

    def _rehearse(self, candidate: _Candidate) -> Check:
        predictor, reason = candidate.predictor, candidate.accept_leak
        leaks = [] if candidate.is_fitted_here else self._admit_dev_rows(candidate.train, reason)
        rows = self.dev().to_pandas()
        files = self._predict(predictor, rows)
        if leak := self._check_fit(candidate, rows, "dev"):
            leaks.append(Note("leak", f"{leak.step} {leak.evidence}."))
        query = {"on": "dev", "threshold": predictor.outputs.threshold}
        check = self._check(files, query | {"accept_leak": reason if leaks else None})
        if not leaks:  # or it would be frozen as the pipeline's dev score
            self._rehearsed[spec_hash(candidate.request["pipeline"])] = dev_values(check.scores)
        counted = candidate.request.get("wide_fits", ())
        notes = [Note(WIDE_FIT, wide_fit_message(**fit)) for fit in counted]
        return with_notes(check, leaks + notes)

    def _check_fit(self, candidate: _Candidate, rows: Any, on: Part) -> LeakedTransform | None:
        """Refuse a model that was not fitted as `train` says. Return a leak that is accepted."""

        def fetch_parts() -> list[Any]:
            if candidate.inputs is not None and on == "test":
                return []  # Whoever brings the test rows may have prepared them like `train`.
            names = ["train"] if on == "dev" else ["train", "dev"]
            return [self._table(name).to_pandas() for name in names if name in self.info["tables"]]

        check = FitCheck(
            candidate.predictor, self.info, candidate.train, rows.rename(columns=str), fetch_parts
        )
        if not candidate.is_fitted_here:
            check.require_same_inputs(is_order_given=candidate.is_order_given)
        leak = check.leaked_transform(only_frozen=candidate.is_fitted_here)
        if leak and not candidate.accept_leak:
            raise _leak_found(leak, on)
        return leak

    def _freeze_leaked(self, spec: Spec, leak: LeakedTransform) -> Spec:
        declared = {key: value for key, value in spec.raw["declared"].items() if value}
        request = declared | {"pipeline": spec.pipeline or {}, "name": spec.name}
        return self._freeze(as_leaked(request, leak.step))

    def _freeze_rehearsed(self, candidate: _Candidate, options: FreezeOptions) -> Spec:
        """Freeze with the last rehearsal's scores, under any that the caller gave."""
        request = candidate.request
        rehearsed = self._rehearsed.get(spec_hash(request["pipeline"]), {})
        given = dev_values(options.get("dev_scores"))
        request["dev_scores"] = request.get("dev_scores", {}) | rehearsed | given
        try:
            return self._freeze(request)
        except Unreachable as error:
            if candidate.inputs is None:  # Without the vault there is nothing to predict from.
                raise
            files = self._predict(candidate.predictor, candidate.inputs)
            if leak := self._check_fit(candidate, as_pandas(candidate.inputs), "test"):
                request["pipeline"] |= {LEAKED_TRANSFORM: leak.step}
            accepted = {"accept_leak": candidate.accept_leak}
            raise self._unsent(error, request, files, accepted) from None

    @cached_property
    def _rehearsed(self) -> dict[str, dict[str, float]]:
        """Dev scores by the pipeline's hash, to be recorded if that pipeline is frozen."""
        return {}

    def _frozen_before(self, options: EvaluateOptions) -> Spec | None:
        if (spec := options.pop("spec", None)) is None:
            return None
        if others := sorted(options.keys() - {"train"}):
            raise TypeError(f"With spec=, nothing is frozen, so {others[0]}= would have no effect.")
        return Spec._parse(self._send("GET", "specs", reference_to(spec)))

    def _predict(self, predictor: Predictor, rows: Any) -> list[File]:
        predictions, ids = predictor.predict(rows)
        return self._files(predictions.values, ids, predictions.columns)


def _fit_rule(options: EvaluateOptions) -> str | None:
    fit = options.pop("fit", False)
    if not fit:
        return None
    if fit not in (True, *FITS):
        raise ValueError(f'fit is True, False or "train+dev", not {fit!r}')
    for name in ("train", "inputs", "columns"):
        if options.get(name) is not None:
            raise TypeError(f"With fit=, the set's own rows are used, so leave out {name}=.")
    return "train" if fit is True else str(fit)


def _request_to_fit(model: Any, options: FreezeOptions, search: Json) -> Json:
    """The caller's settings, with what the copy's search found. An earlier fit does not count."""
    from sklearn.base import clone

    request = search | freeze_request(clone(model), options)
    request.pop("wide_fits", None)  # A frozen step gets a better check.
    request["dev_scores"] = cv_as_dev_score(search) | request.get("dev_scores", {})
    return request


def _leak_found(leak: LeakedTransform, on: Part) -> LeakFound:
    detail = (
        f"{leak.step} {leak.evidence}, so the {on} score may be too good. Nothing was scored or "
        f"spent. {leak.cure}"
    )
    option = Option("accept_leak", None, "with a reason to score it anyway, unranked")
    document = {"code": LeakFound.code, "detail": detail, "transform": leak.step}
    return LeakFound(detail, document | {"options": [asdict(option)]})


def _replayed(result: Result) -> Result:
    result = Result._parse(result.raw | {"replayed": True})
    log_result(result)
    return result
