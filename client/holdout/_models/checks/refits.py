"""Refitting a model's transforms on its training rows, to see whether they had others.

An honest pipeline must never be stopped. So a difference counts only where neither chance, nor the
order of the rows, nor the steps before it can be its cause. The one exception is a selector that
cross-validates and keeps nothing but its choice: its rows must be given in their order.
"""

import logging
import pickle
import random
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from holdout._models.checks.learned import rows_seen, statistics_of
from holdout._models.checks.matrices import are_close, row_count, sample, stack, take
from holdout._models.checks.transforms import StepInputs, transforms_in
from holdout._models.estimators.fitting import seeded

_TRAINING_ROWS_COMPARED = 1000
# A step that chooses at random among few outcomes can repeat itself by luck.
_FEWEST_REPEATS, _MOST_REPEATS, _SECONDS_FOR_MORE = 2, 24, 2.0

_logger = logging.getLogger("holdout")

_FIT_INSIDE = "Put it unfitted in the Pipeline, and evaluate that with fit=True."
_OR_DECLARE = (
    f"{_FIT_INSIDE} Or pass as train= just the rows and values that it was fitted on; or, if it "
    "was pretrained on other data, wrap it in FrozenEstimator."
)


@dataclass(frozen=True)
class LeakedTransform:
    step: str
    evidence: str
    """Completes a sentence that begins with the step."""
    advice: str
    is_proven: bool
    """False where it rests on a difference alone."""
    counts_rows: bool


def leaked_transform(
    model: Any,
    rows: StepInputs,
    *,
    parts: Callable[[], list[range]],
    among: Callable[[StepInputs], bool],
) -> LeakedTransform | None:
    """Return the first transform that learned from rows outside `rows.train`, or None.

    `parts` gives the ranges of the training rows on which alone a step may have been fitted.
    `among` chooses the steps to check, by what arrives at each.
    """
    with warnings.catch_warnings(), seeded(0):
        warnings.simplefilter("ignore")  # The caller has seen them in the first fit.
        for step, inputs in transforms_in(model, rows):
            if not among(inputs):
                continue
            try:
                leak = _Refit(step, inputs, parts).leak()
            except Exception:  # Its fit needs more than rows and targets, such as groups.
                _logger.debug("%s could not be refitted.", type(step).__name__, exc_info=True)
                continue
            if leak:
                return leak
    return None


@dataclass
class _Refit:
    step: Any
    rows: StepInputs
    parts: Callable[[], list[range]]

    def leak(self) -> LeakedTransform | None:
        if not (self.rows.is_declared or self._is_sklearn):
            return None  # A network may have been frozen because it takes hours to fit.
        if self.rows.train() is None:
            return None
        if self._agrees(self._refitted) or any(self._agrees(self._fit(p)) for p in self.parts()):
            return None
        if not self.rows.is_declared:
            return self._leak_of_scored_rows()
        if self._may_have_had_weights():
            return None
        seen, given = rows_seen(self.step), row_count(self.rows.train())
        # Each pass of partial_fit counts the rows again.
        had_passes = hasattr(self.step, "partial_fit") and not (seen or 0) % given
        is_counted = seen and seen != given == rows_seen(self._refitted) and not had_passes
        counts = f"was fitted on {seen or 0:,.0f} rows, and train has {given:,}"
        if is_counted and (seen or 0) > given:
            return self._found(counts, _OR_DECLARE)
        if self._is_comparable() and self._is_repeatable():
            differs = "does not come out the same when it is refitted on train"
            return self._found(counts if is_counted else differs, _OR_DECLARE, is_proven=False)
        if self._selects_by_folds() and self._is_comparable() and self._repeats_in_order():
            differs = "selects other features when it is refitted on train, in that order"
            return self._found(differs, _OR_DECLARE, is_proven=False)
        return None

    def _leak_of_scored_rows(self) -> LeakedTransform | None:
        """Find a leak in a frozen step. It may have had any other rows, so this takes proof."""
        pools = list(self._pooled_rows())
        # A selector's statistics rest on the labels, and those of the scored rows are not at hand.
        is_blind = hasattr(self.step, "get_support") and self._needs_targets()
        if not is_blind and any(map(self._was_fitted_on, pools)):
            return self._found("was fitted on rows that include those to be scored", _FIT_INSIDE)
        if not self._needs_targets():
            return None
        if seen := rows_seen(self.step):
            sizes = [row_count(pool) for pool in pools[1:]]
            evidence = f"was fitted on {seen:,.0f} rows, as many as train and the scored rows have"
            return self._found(evidence, _FIT_INSIDE) if seen in sizes else None
        if self.rows.is_frozen_alone and self._is_comparable() and self._is_repeatable():
            advice = f"{_FIT_INSIDE} Or add its rows as one more table, as in train=[rows, others]."
            return self._found("learned from labelled rows outside train", advice, is_proven=False)
        return None

    def _found(self, evidence: str, advice: str, *, is_proven: bool = True) -> LeakedTransform:
        counts_rows = rows_seen(self.step) is not None
        return LeakedTransform(type(self.step).__name__, evidence, advice, is_proven, counts_rows)

    def _pooled_rows(self) -> Iterator[Any]:
        yield self.rows.scored()
        for known in (self.rows.train(), self.rows.train_and_dev()):
            if known is not None:
                yield stack([known, self.rows.scored()])

    def _was_fitted_on(self, pool: Any) -> bool:
        """Whether it holds a statistic of just these rows, to digits that luck does not give."""
        import numpy as np

        if rows_seen(self.step) not in (None, row_count(pool)):
            return False
        if hasattr(self.step, "inertia_"):
            return bool(np.isclose(-self.step.score(take(pool)), self.step.inertia_, rtol=1e-7))
        # Any labels will do: what rests on them will not match.
        borrowed = np.arange(row_count(pool)) % row_count(self.rows.train())
        pooled = statistics_of(self._fresh().fit(take(pool), take(self.rows.targets(), borrowed)))
        honest = statistics_of(self._refitted)
        for name, values in statistics_of(self.step).items():
            other = pooled.get(name, ())
            if np.shape(other) == values.shape and np.allclose(values, other, 1e-7, 0, True):
                is_distinctive = np.abs(values - values.round(4)) > 1e-6 * np.abs(values)
                if np.shape(honest.get(name, ())) == values.shape:
                    is_distinctive &= ~np.isclose(values, honest[name], 1e-5, 0, True)
                if is_distinctive.any():
                    return True
        return False

    def _is_comparable(self) -> bool:
        """Whether the refit had all that the first fit had."""
        if getattr(self.step, "copy", True) is False:
            return False  # The first fit may have overwritten the training rows.
        if not self._is_sklearn:
            if self.rows.targets() is None or self._outputs(self._refitted) is None:
                return False
            # What does not learn from rows got its state in another way, as by loading it.
            few = self._fit(range(max(2, row_count(self.rows.train()) // 10)))
            if self._agrees(few, self._refitted):
                return False
        return self.rows.is_exact()

    def _may_have_had_weights(self) -> bool:
        routing = getattr(getattr(self.step, "_metadata_request", None), "fit", None)
        is_routed = any(getattr(routing, "requests", {}).values())
        return is_routed or not float(rows_seen(self.step) or 0).is_integer()

    def _is_repeatable(self) -> bool:
        """Whether other seeds and other orders of the rows all give the same."""
        import numpy as np

        is_selector = hasattr(self.step, "get_support")
        # A selector's scores show whether chance matters. One without them may hide it.
        statistics = statistics_of(self._refitted)
        if hasattr(self.step, "cv") and not statistics and is_selector:
            return False
        rows, start = row_count(self.rows.train()), time.process_time()
        is_same_size, has_drawn = rows_seen(self.step) == rows, False
        for repeat in range(_MOST_REPEATS):
            is_late = time.process_time() - start > _SECONDS_FOR_MORE
            if repeat >= _FEWEST_REPEATS and (is_late or (self._is_sklearn and not has_drawn)):
                break
            before = _generator_states()
            again = self._fit(np.random.default_rng(repeat).permutation(rows), unseeded=True)
            has_drawn = _generator_states() != before
            if has_drawn and (not is_selector or not statistics or is_same_size):
                return False
            if not self._agrees(again, self._refitted):
                return False
            for name, values in statistics_of(again).items():
                is_by_row = len(values) == rows
                if not is_by_row and not are_close(values.ravel(), statistics[name].ravel(), 1e-3):
                    return False
        return True

    def _selects_by_folds(self) -> bool:
        """Whether it is a cross-validated selector whose refit can be judged only in row order."""
        from sklearn.base import clone

        if not (hasattr(self.step, "cv") and hasattr(self.step, "get_support")):
            return False
        if not (learned := statistics_of(getattr(self.step, "estimator_", None))):
            return True
        selected = self.step.transform(take(self.rows.train()))
        again = statistics_of(clone(self.step.estimator_).fit(selected, take(self.rows.targets())))
        return not all(are_close(learned[n].ravel(), again[n].ravel(), 1e-3) for n in learned)

    def _repeats_in_order(self) -> bool:
        """Whether it comes out the same under its own seeds, and draws on nothing else."""
        fresh = self._fresh()
        settings = fresh.get_params() | {"cv.random_state": getattr(fresh.cv, "random_state", None)}
        seeds = [value for name, value in settings.items() if name.endswith("random_state")]
        if not all(seed is None or isinstance(seed, Integral) for seed in seeds):
            return False  # A generator has moved on since the first fit.
        before = _generator_states()
        # Draws in other processes would go unseen.
        fresh.set_params(**{name: None for name in settings if name == "n_jobs"})
        fresh.fit(take(self.rows.train()), take(self.rows.targets()))
        return _generator_states() == before and self._agrees(fresh, self._refitted)

    def _needs_targets(self) -> bool:
        try:
            self._fresh().fit(sample(self.rows.train(), 200), None)
        except Exception:
            return True
        return False

    @property
    def _is_sklearn(self) -> bool:
        return type(self.step).__module__.startswith("sklearn.")

    @cached_property
    def _refitted(self) -> Any:
        return self._fit(None)

    def _fresh(self) -> Any:
        from sklearn.base import clone

        if (fresh := clone(self.step)) is self.step:
            raise TypeError("It is its own clone, so a fit would change the caller's model.")
        return fresh

    def _fit(self, chosen: Any, *, unseeded: bool = False) -> Any:
        import numpy as np

        fresh, chosen = self._fresh(), None if chosen is None else np.asarray(chosen)
        if unseeded:
            seeds = [name for name in fresh.get_params() if name.endswith("random_state")]
            fresh.set_params(**dict.fromkeys(seeds))
        fresh.fit(take(self.rows.train(), chosen), take(self.rows.targets(), chosen))
        return fresh

    def _agrees(self, fitted: Any, other: Any = None) -> bool:
        """Whether `fitted` transforms the scored and the training rows as the step, or `other`."""
        expected, actual = (
            self._outputs(self.step if other is None else other),
            self._outputs(fitted),
        )
        if expected is None or actual is None:
            return expected is actual or (other is None and expected is None)
        return all(map(are_close, expected, actual))

    def _outputs(self, fitted: Any) -> list[Any] | None:
        """Return the outputs, or None if it fails, as an encoder does on an unseen category."""
        if id(fitted) in self._cached_outputs:
            return self._cached_outputs[id(fitted)]
        probes = self.rows.scored(), sample(self.rows.train(), _TRAINING_ROWS_COMPARED)
        try:
            outputs = [fitted.transform(take(probe)) for probe in probes]
        except (ValueError, KeyError, AttributeError):
            outputs = None
        if fitted is self.step or fitted is self._refitted:
            self._cached_outputs[id(fitted)] = outputs
        return outputs

    @cached_property
    def _cached_outputs(self) -> dict[int, list[Any] | None]:
        return {}


def _generator_states() -> bytes:
    """Return the global random generators' states, which change with each draw."""
    import numpy as np

    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))
