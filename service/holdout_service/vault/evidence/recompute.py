"""Scoring a retired set's predictions again, from its export alone. It needs no vault."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from holdout.protocol.actions import Outcome
from holdout.protocol.checkpoints import VerifierKey
from holdout.protocol.evidence.bodies import SCORE_KEYS, Body, are_scores
from holdout.protocol.evidence.entries import is_private_scoring, is_scoring
from holdout.protocol.evidence.files import Wanted
from holdout.protocol.evidence.opening import verify_path
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.leaves import Leaf
from holdout_service import datasets
from holdout_service.metrics import METHOD, Ints, Predicted, scores_by_method_1
from holdout_service.store.schema import Look, TestSet
from holdout_service.tasks import TASKS
from holdout_service.vault.core.contents import predictions_part
from holdout_service.vault.core.scoring import pinned_metrics, rows_of, score


@dataclass
class Recomputation:
    """Fed with an export's entries and then its parts, it holds one prediction at a time."""

    out: Path | None = None
    name: str = ""
    looks: int = 0
    scores: int = 0
    sealed: int = 0  # looks whose scores were never released
    _logged: defaultdict[str, list[tuple[Leaf, str, Body]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    _seal: Body = field(default_factory=dict)
    _ids: datasets.RowIds | None = None
    _answers: datasets.Answers | None = None

    def note_entry(self, leaf: Leaf, body: Body | None) -> None:
        is_private = is_private_scoring(leaf)
        if body is None:
            self.sealed += is_scoring(leaf) and leaf.outcome == Outcome.OK
        elif leaf.number == 0:
            self._seal, self.name = body, str(body.get("name"))
        elif is_scoring(leaf) or is_private:
            kind = "private_scores" if is_private else "scores"
            part = predictions_part(Look(entrant=leaf.entrant, number=leaf.look))
            self._logged[part].append((leaf, kind, body))

    def take_part(self, part: str, data: bytes) -> None:
        try:
            self._take(part, data, _layout(self._seal))
        except (ValueError, KeyError, TypeError, IndexError, pl.exceptions.PolarsError):
            raise Fault(Check.CONTENTS, f"{part} cannot be scored as the seal says.") from None

    def _take(self, part: str, data: bytes, layout: datasets.Layout) -> None:
        if part == "ids":
            self._ids = datasets.unpack_ids(data)
        elif part == "answers":
            self._answers = datasets.unpack_answers(data, layout)
            if self.out:
                labels = datasets.labels_frame(layout, *self._labels())
                _save(self.out / "labels.csv", labels)
        elif part.startswith("predictions/"):  # A later version may add parts of other names.
            self._rescore(part, datasets.unpack_predicted(data), layout)

    def _labels(self) -> tuple[datasets.RowIds, datasets.Answers]:
        if self._ids is None or self._answers is None:
            raise Fault(Check.CONTENTS, "the ids come first, then the answers, then predictions.")
        return self._ids, self._answers

    def _rescore(self, part: str, predicted: Predicted, layout: datasets.Layout) -> None:
        ids, answers = self._labels()
        test_set, entries = _test_set(self._seal, layout), self._logged.pop(part, [])
        # The entry that spent the look comes first, and says how it was scored.
        method = entries[0][2].get("method", 1) if entries else METHOD
        if method not in (1, METHOD):
            raise UpgradeNeeded(f"entry {entries[0][0].number} was scored by method {method!r}")
        if method == 1:
            look = _look_by_method_1(test_set, answers, predicted)
        else:
            look = score(test_set, answers, predicted).look
        for leaf, kind, body in entries:
            _compare(leaf, body.get(kind), getattr(look, kind))
            self.scores += len(body[kind])
        self.looks += 1
        if self.out and not (predicted.values is None and predicted.scores is None):
            name = quote(part.replace("/", "-"), safe="")
            _save(self.out / f"{name}.csv", datasets.predictions_frame(layout, ids, predicted))

    def require_all(self) -> None:
        for (leaf, _, _), *_ in self._logged.values():
            raise Fault(Check.CONTENTS, "the file lacks this score's predictions.", leaf.number)


def recompute(path: Path, keys: Collection[VerifierKey], out: Path | None) -> Recomputation | None:
    """Raises `Fault` unless the file verifies and its scores are right. None without labels."""
    found = Recomputation(out)
    if not verify_path(path, keys, Wanted(entry=found.note_entry, part=found.take_part)).parts:
        return None
    found.require_all()
    return found


def _layout(seal: Body) -> datasets.Layout:
    columns, own = seal["columns"], TASKS[seal["task"]].Options.model_fields
    options = seal.get("task_options", seal)  # Earlier seals have them among their other fields.
    return datasets.Layout(
        **{key: seal[key] for key in ("task", "rows", "classes", "positive", "metrics")},
        **{key: columns[key] for key in ("group", "weight", "slices")},
        id_columns=columns["id"],
        targets=columns["target"],
        **{name: options[name] for name in own if name in options},
    )


def _test_set(seal: Body, layout: datasets.Layout) -> TestSet:
    digits = None if seal["digits"] == "full" else seal["digits"]
    return TestSet(layout=layout.model_dump(), metrics=seal["metric_details"], digits=digits)


def _look_by_method_1(test_set: TestSet, answers: datasets.Answers, predicted: Predicted) -> Look:
    def on(rows: Ints | None) -> Body:
        truth = answers.truth if rows is None else answers.truth.take(rows)
        guesses = predicted if rows is None else predicted.take(rows)
        scores = scores_by_method_1(pinned_metrics(test_set), truth, guesses, test_set.digits)
        return {name: score.stored() for name, score in scores.items()}

    private = rows_of(answers, private=True)
    return Look(
        scores=on(rows_of(answers, private=False)),
        private_scores=None if private is None else on(private),
    )


def _compare(leaf: Leaf, logged: Any, computed: Any) -> None:
    if computed is None or not are_scores(logged) or logged.keys() != computed.keys():
        message = "its metrics are not those of the seal that can be computed on its predictions."
        raise Fault(Check.CONTENTS, message, leaf.number)
    for metric, numbers in computed.items():
        for key in SCORE_KEYS:
            # Another processor may add in another order.
            if not math.isclose(logged[metric][key], numbers[key], rel_tol=1e-9, abs_tol=1e-12):
                raise Fault(
                    Check.CONTENTS,
                    f"the {key} of {metric} was logged as {logged[metric][key]}, and the labels "
                    f"and predictions give {numbers[key]}.",
                    leaf.number,
                )


def _save(path: Path, table: pl.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(datasets.write_table(table, "csv"))
