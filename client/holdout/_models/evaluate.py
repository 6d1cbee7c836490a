"""From a model to its one test score: fit, freeze, check for leaks, predict, submit."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from holdout._client.errors import LeakFound, NotFound, Unreachable
from holdout._client.options import EvaluateOptions, FreezeOptions, IfScored, Part, require_choice
from holdout._client.replies import Json, Note
from holdout._client.results import Check, Result, with_notes
from holdout._client.sets import TestSet
from holdout._client.specs import Spec, reference_to
from holdout._client.unsent import keep_unsent
from holdout._models.checks.fit import FitCheck
from holdout._models.checks.frozen import FITS, require_as_frozen
from holdout._models.checks.refits import LeakedTransform
from holdout._models.checks.transforms import reached_transforms
from holdout._models.describe import describe, spec_hash
from holdout._models.describe.estimators import cv_as_dev_score
from holdout._models.estimators.fitting import Fitted, fit_model
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.training import as_pandas
from holdout._models.freeze import (
    freeze_request,
    leaks_if_readable,
    score_values,
    send_freeze,
    with_leak_check,
    with_leaked_step,
)
from holdout._models.mlflow import log_result
from holdout._models.sending import prediction_files
from holdout.protocol.fits import LEAKED_TRANSFORM, WIDE_FIT, wide_fit_message
from holdout.protocol.options import Option


def evaluate(test_set: TestSet, model: Any, on: Part, options: EvaluateOptions) -> Result | Check:
    """Do what `TestSet.evaluate` documents. What is left in `options` goes to the freeze."""
    # 1. Read the options.
    if_scored, accept_leak = pop_scoring(options, on)
    fit = pop_fit(options)
    inputs, train = options.pop("inputs", None), options.get("train")
    features, columns = options.pop("features", None), options.pop("columns", None)
    spec = _pop_spec(test_set, options)
    if if_scored == "return" and on == "test" and spec and spec.result:
        return replayed(spec.result)
    frozen = (spec.pipeline if spec else None) or {}
    threshold = frozen.get("threshold") if spec else options.pop("threshold", None)

    # 2. Fit a copy if asked, and settle what the model is given and asked for.
    fitted = None
    if fit:
        describe(model)  # What cannot be frozen is refused before a long fit.
        fitted, train = fit_copy(test_set, model, fit, on, features or frozen.get("features"))
        options["train"] = train
        predictor = Predictor.of_fitted(fitted, test_set.info, threshold)
    else:
        predictor = Predictor.of(
            model,
            test_set.info,
            inputs=inputs if on == "test" else None,
            train=train,
            features=features,
            columns=columns,
            threshold=threshold,
        )

    # 3. Describe it, or hold it to the spec that was frozen before.
    if spec:
        require_as_frozen(frozen, model, predictor, train, fit)
        request: Json = {"pipeline": frozen}
    elif fitted:
        request = request_to_fit(model, options, fitted.search)
        request["pipeline"] |= predictor.additions() | {"fit": fit}
    else:
        request = freeze_request(model, options, reached_transforms(model))
        request["pipeline"] |= predictor.additions()

    # 4. Rehearse, or freeze and score.
    evaluation = Evaluation(
        test_set=test_set,
        predictor=predictor,
        train=fitted.rows if fitted else train,
        inputs=inputs,
        is_fitted_here=fitted is not None,
        is_order_given=features is not None,
        accept_leak=accept_leak,
    )
    copy = fitted.model if fitted else None
    if on == "dev":
        return replace(evaluation.rehearse(request), model=copy)
    spec = spec or evaluation.freeze(request, score_values(options.get("dev_scores")))
    return replace(evaluation.score(spec, if_scored), model=copy)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A fitted model, with the rows that it is said to be fitted on."""

    test_set: TestSet
    predictor: Predictor
    train: Any
    inputs: Any  # the test rows, if the caller brings them
    is_fitted_here: bool
    is_order_given: bool
    accept_leak: str | None

    def rehearse(self, request: Json) -> Check:
        """Score the dev rows, and keep the scores for when `request` is frozen."""
        train = None if self.is_fitted_here else self.train
        leaks = dev_rows_in(train, self.test_set, self.accept_leak)
        rows = self.test_set.dev().to_pandas()
        predictions, ids = self.predictor.predict(rows)
        if leak := self.check_fit(rows, "dev"):
            leaks.append(Note("leak", f"{leak.step} {leak.evidence}."))
        check = self.test_set.check(
            predictions.values,
            ids=ids,
            columns=predictions.columns,
            on="dev",
            threshold=self.predictor.outputs.threshold,
            accept_leak=self.accept_leak if leaks else None,
        )
        if not leaks:
            self.test_set._rehearsed[spec_hash(request["pipeline"])] = score_values(check.scores)
        wide = [Note(WIDE_FIT, wide_fit_message(**fit)) for fit in request.get("wide_fits", ())]
        return with_notes(check, leaks + wide)

    def freeze(self, request: Json, dev_scores: dict[str, float]) -> Spec:
        """Freeze with the last rehearsal's scores. The caller's own `dev_scores` override those."""
        test_set = self.test_set
        rehearsed = test_set._rehearsed.get(spec_hash(request["pipeline"]), {})
        request["dev_scores"] = request.get("dev_scores", {}) | rehearsed | dev_scores
        try:
            return send_freeze(test_set, request)
        except Unreachable as error:
            if self.inputs is None:  # Without the vault there is nothing to predict from.
                raise
            predictions, ids = self.predictor.predict(self.inputs)
            files = prediction_files(test_set, predictions.values, ids, predictions.columns)
            if leak := self.check_fit(as_pandas(self.inputs), "test"):
                request["pipeline"] |= {LEAKED_TRANSFORM: leak.step}
            url, options = test_set._connection.url, {"accept_leak": self.accept_leak}
            raise keep_unsent(error, url, test_set.name, request, files, options) from None

    def score(self, spec: Spec, if_scored: IfScored) -> Result:
        test_set = self.test_set
        spec = with_leak_check(test_set, spec, self.train)
        if if_scored == "return" and spec.result:
            return replayed(spec.result)
        rows = as_pandas(test_set.inputs(spec) if self.inputs is None else self.inputs)
        predictions, ids = self.predictor.predict(rows)
        will_be_refused = (spec.raw["leaks"] or {}).get("too_large") and not self.accept_leak
        if not (spec.result or will_be_refused) and (leak := self.check_fit(rows, "test")):
            declared = {key: value for key, value in spec.raw["declared"].items() if value}
            request = declared | {"pipeline": spec.pipeline or {}, "name": spec.name}
            spec = send_freeze(test_set, with_leaked_step(request, leak.step))
        return test_set.submit(
            spec,
            predictions.values,
            ids=ids,
            columns=predictions.columns,
            if_scored=if_scored,
            accept_leak=self.accept_leak,
        )

    def check_fit(self, rows: Any, on: Part) -> LeakedTransform | None:
        """Refuse a model that was not fitted as `train` says. Return a leak that is accepted."""
        info = self.test_set.info

        def fetch_parts() -> list[Any]:
            if self.inputs is not None and on == "test":
                return []  # Whoever brings the test rows may have prepared them like `train`.
            parts = ["train"] if on == "dev" else ["train", "dev"]
            return [self.test_set._table(p).to_pandas() for p in parts if p in info["tables"]]

        check = FitCheck(self.predictor, info, self.train, rows.rename(columns=str), fetch_parts)
        if not self.is_fitted_here:
            check.require_same_inputs(is_order_given=self.is_order_given)
        leak = check.leaked_transform(only_frozen=self.is_fitted_here)
        if leak and not self.accept_leak:
            message = (
                f"{leak.step} {leak.evidence}, so the {on} score may be too good. Nothing was "
                f"scored or spent. {leak.advice}"
            )
            effect = "with a reason to score it anyway, unranked"
            raise _leak_found(message, effect, transform=leak.step)
        return leak


def dev_rows_in(train: Any, test_set: TestSet, accept_leak: str | None) -> list[Note]:
    """Refuse many dev rows in `train`, or return a note on them. No spec tells the vault."""
    if train is None or not (leaks := leaks_if_readable(test_set, train, on="dev")):
        return []
    found = f"{leaks.leaked:,} of {leaks.raw['of']:,} dev rows leaked into the training data"
    if not leaks.too_large or accept_leak:
        return [Note("leak", f"{found}.")]
    message = f"{found}, so the dev score would be too good. Fit on the train part alone."
    raise _leak_found(message, "with a reason to score it anyway", leaks=leaks.raw)


def pop_scoring(options: EvaluateOptions, on: Part) -> tuple[IfScored, str | None]:
    """Return `if_scored` and `accept_leak`."""
    require_choice("on", on, Part)
    require_choice("if_scored", if_scored := options.pop("if_scored", "raise"), IfScored)
    return if_scored, options.pop("accept_leak", None)


def pop_fit(options: EvaluateOptions) -> str | None:
    """Return the parts that a copy is to be fitted on, or None."""
    fit = options.pop("fit", False)
    if not fit:
        return None
    if fit not in (True, *FITS):
        raise ValueError(f'fit is True, False or "train+dev", not {fit!r}')
    for name in ("train", "inputs", "columns"):
        if options.get(name) is not None:
            raise TypeError(f"With fit=, the set's own rows are used, so leave out {name}=.")
    return "train" if fit is True else str(fit)


def _pop_spec(test_set: TestSet, options: EvaluateOptions) -> Spec | None:
    """Fetch the spec that was frozen beforehand, if one is named."""
    if (spec := options.pop("spec", None)) is None:
        return None
    if others := sorted(options.keys() - {"train"}):
        raise TypeError(f"With spec=, nothing is frozen, so {others[0]}= would have no effect.")
    return test_set.spec(reference_to(spec))


def fit_copy(
    test_set: TestSet, model: Any, fit: str, on: Part, features: Any
) -> tuple[Fitted, Any]:
    """Return the fitted copy, and the rows that `fit` names. A rehearsal fits on no dev row."""
    train, dev, rows = parts_to_fit(test_set, fit)
    fitted = fit_model(
        model,
        test_set.info,
        train,
        dev=dev if on == "test" else None,
        folds=test_set.folds() if "folds" in test_set.info["tables"] else None,
        features=features,
    )
    return fitted, rows


def parts_to_fit(test_set: TestSet, fit: str) -> tuple[Any, Any, Any]:
    """Fetch the train part, the dev part if `fit` names it, and both together."""
    import pandas as pd

    if "train" not in test_set.info["tables"]:
        raise NotFound(
            f"{test_set.name} was sealed without training rows, so fit= has none to fit on. Fit "
            "the model yourself, and pass its rows as train=."
        )
    train = test_set.train().to_pandas()
    dev = test_set.dev().to_pandas() if fit == "train+dev" else None
    return train, dev, train if dev is None else pd.concat([train, dev], ignore_index=True)


def request_to_fit(model: Any, options: FreezeOptions, search: Json) -> Json:
    """Return the freeze of the model's settings, with what the copy's search found."""
    from sklearn.base import clone

    request = search | freeze_request(clone(model), options)  # An earlier fit does not count.
    request.pop("wide_fits", None)  # A frozen step gets a better check.
    request["dev_scores"] = cv_as_dev_score(search) | request.get("dev_scores", {})
    return request


def _leak_found(message: str, effect: str, **details: Any) -> LeakFound:
    return LeakFound(message, details | {"options": [asdict(Option("accept_leak", None, effect))]})


def replayed(result: Result) -> Result:
    result = Result._parse(result.raw | {"replayed": True})
    log_result(result)
    return result
