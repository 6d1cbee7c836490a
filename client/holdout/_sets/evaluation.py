"""One line in a training script: from a fitted model to its one test score."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Unpack, overload

from holdout._describe import spec_hash
from holdout._errors import Unreachable
from holdout._evaluate import Predictor
from holdout._evaluate.frozen import require_as_frozen
from holdout._mlflow import log_result
from holdout._replies import Json, Note
from holdout._requests import File
from holdout._results import Check, Result, with_notes
from holdout._sets.freezing import FreezeOptions, dev_values, freeze_request
from holdout._sets.scoring import IfScored, Part, Scoring, require_one_of
from holdout._specs import Spec, SpecLike, reference_to
from holdout.protocol.fits import WIDE_FIT, wide_fit_message


class EvaluateOptions(FreezeOptions, total=False):
    features: str | Sequence[str] | None  # where the model does not tell; one name gives a Series
    columns: Sequence[Any] | None  # the targets of a model's several outputs, in order
    threshold: float | None  # the probability above which a row is positive
    inputs: Any  # the test rows as a frame, for a set that was sealed without them
    spec: SpecLike | None  # frozen beforehand
    if_scored: IfScored
    accept_leak: str | None  # why it is scored, unranked, though test rows are in `train`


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
        """Freeze a fitted model, fetch the inputs, predict what the metrics need, and submit.

        `model` follows scikit-learn's conventions, and `train` is what it was fitted on. `on="dev"`
        rehearses all of that on the dev rows, freezing and spending nothing. `if_scored="return"`
        gives a scored spec's result without predicting. The other options are those of `freeze`,
        and `features`, `columns`, `threshold`, `inputs` and `spec`.

        Raises `InvalidPipeline`, before a look is spent, for a model that does not suit the set,
        and for a model or a `train` that is not the one frozen in `spec`. Raises `LeakFound` if
        `train` holds too many of the rows to be scored, unless `accept_leak` gives a reason.
        """
        if_scored = options.pop("if_scored", "raise")
        accept_leak = options.pop("accept_leak", None)
        require_one_of("on", on, "test", "dev")
        require_one_of("if_scored", if_scored, "raise", "return")
        returns_first = if_scored == "return" and on == "test"
        inputs, train = options.pop("inputs", None), options.get("train")
        features, columns = options.pop("features", None), options.pop("columns", None)
        spec = self._frozen_before(options)
        if returns_first and spec and spec.result:
            return _replayed(spec.result)

        frozen = (spec.pipeline if spec else None) or {}
        predictor = Predictor.of(
            model,
            self.info,
            inputs=inputs if on == "test" else None,
            train=train,
            features=features,
            columns=columns,
            threshold=frozen.get("threshold") if spec else options.pop("threshold", None),
        )
        if spec:
            require_as_frozen(frozen, predictor, train)
            request: Json = {"pipeline": frozen}
        else:
            request = freeze_request(model, options)
            request["pipeline"] |= predictor.additions()
        if on == "dev":
            return self._rehearse(predictor, request, train, accept_leak)

        spec = spec or self._freeze_rehearsed(request, options, predictor, inputs)
        spec = self._with_leak_check(spec, train)
        if returns_first and spec.result:
            return _replayed(spec.result)
        files, notes = self._predict(predictor, self.inputs(spec) if inputs is None else inputs)
        result = self._submit(spec.hash, files, {"accept_leak": accept_leak}, if_scored)
        return with_notes(result, notes)

    def _freeze_rehearsed(
        self, request: Json, options: FreezeOptions, predictor: Predictor, inputs: Any
    ) -> Spec:
        """Freeze with the last rehearsal's scores, under any that the caller gave."""
        rehearsed = self._rehearsed.get(spec_hash(request["pipeline"]), {})
        given = dev_values(options.get("dev_scores"))
        request["dev_scores"] = request.get("dev_scores", {}) | rehearsed | given
        try:
            return self._freeze(request)
        except Unreachable as error:
            if inputs is None:  # Without the vault there is nothing to predict from.
                raise
            files, _ = self._predict(predictor, inputs)
            raise self._unsent(error, request, files, {}) from None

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

    def _rehearse(
        self, predictor: Predictor, request: Json, train: Any, accept_leak: str | None
    ) -> Check:
        leak = self._admit_dev_rows(train, accept_leak)
        files, notes = self._predict(predictor, self.dev())
        query = {"on": "dev", "threshold": predictor.outputs.threshold}
        check = self._check(files, query | {"accept_leak": accept_leak if leak else None})
        if not leak:  # or it would be frozen as the pipeline's dev score
            self._rehearsed[spec_hash(request["pipeline"])] = dev_values(check.scores)
        return with_notes(check, leak + notes)

    def _predict(self, predictor: Predictor, rows: Any) -> tuple[list[File], list[Note]]:
        predictions, ids = predictor.predict(rows)
        notes = [Note(WIDE_FIT, wide_fit_message(**fit)) for fit in predictor.wide_fits]
        return self._files(predictions.values, ids, predictions.columns), notes + predictions.notes


def _replayed(result: Result) -> Result:
    result = Result._parse(result.raw | {"replayed": True})
    log_result(result)
    return result
