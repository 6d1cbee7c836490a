"""Detection: the objects in each image, as boxes or masks, against scored predictions of them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from holdout.protocol.options import Option
from holdout_service.messages import refused
from holdout_service.metrics import Bools, Ints, Metric, Predicted, Takes, Truth, Values
from holdout_service.metrics.task import LONGEST_NAME
from holdout_service.tables import names
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import AS_SENT, PredictionFile
from holdout_service.tasks.base.task import Columns, Task, comma_separated
from holdout_service.tasks.detection import (
    classes,
    coco,
    columns,
    geometry,
    labels,
    outlines,
    predictions,
    training,
    yolo,
)
from holdout_service.tasks.detection.columns import by_box, first_named
from holdout_service.tasks.detection.labels import TARGET
from holdout_service.tasks.detection.metrics import (
    ALIASES,
    EACH_CLASS,
    METRICS,
    REWRITES,
    AveragePrecision,
    class_key,
    class_keys,
)
from holdout_service.tasks.detection.objects import BOX, by_image, flat, has_masks

_MOST_METRICS = 200


class Detection(Task):
    name = "detection"
    value_type = ValueType.OBJECTS
    metrics, metric_aliases, metric_rewrites = METRICS, ALIASES, REWRITES
    default_metrics = ("box_ap", "box_ap@0.5", "box_ap@0.75")
    document_readers, binary_readers = (coco.read,), (yolo.read,)
    read_as_words = (
        *geometry.FORMS,
        *geometry.UNITS,
        *classes.WORDS,
        *labels.WORDS,
        predictions.COMPLETE,
    )
    words_for_examples = (predictions.COMPLETE, AS_SENT)
    row_noun = "images"
    prediction_rows = "A row for each box in the {} test images, or COCO's or YOLO's results"
    gathers_rows = may_have_no_rows = has_inputs_among_labels = True
    input_names = names.folded(f"{columns.FILE} width height")
    columns_beside_labels = ("width", "height")

    class Options(BaseModel):
        class_ids: (
            Annotated[
                str,
                StringConstraints(
                    pattern=r"^(?: *[0-9]{1,9}(-[0-9]{1,9})?,)* *[0-9]{1,9}(-[0-9]{1,9})?$"
                ),
                BeforeValidator(comma_separated),
            ]
            | None
        ) = Field(default=None, description="Each class's number in files, such as 1-11,13.")

    # Metrics

    def built_in(self, name: str) -> list[Metric]:
        """A metric is for one class if that follows a colon, as in `box_ap:person`."""
        whole, _, of_class = name.partition(":")
        found, key = super().built_in(whole), class_key(of_class)
        if ":" not in name:
            return found
        return [
            replace(metric, name=f"{metric.name}:{key}", measure=measure, check=measure.check)
            for metric in found
            if key and isinstance(metric.measure, AveragePrecision)
            for measure in [replace(metric.measure, key=key)]
        ]

    def metric_names(
        self, asked: Columns, labels: LabelValues, options: LabelOptions, findings: Findings
    ) -> Columns:
        """Spell out `box_ap:each` for the classes that it can be scored on."""
        keys, spelled = class_keys(labels.classes or ()), []
        truth = Truth(self, labels.values, len(keys), options={"classes": labels.classes})
        for name in asked:
            whole, _, key = name.partition(":")
            if class_key(key) == EACH_CLASS and len(keys) > _MOST_METRICS:
                message = f"{name} takes up to {_MOST_METRICS} classes. Name those that matter."
                raise findings.refusal("unknown_metric", message)
            if class_key(key) == EACH_CLASS:
                each = (m for key in keys for m in self.built_in(f"{whole}:{key}"[:LONGEST_NAME]))
                spelled += [m.name for m in each if not (m.check and m.check(truth))] or [whole]
            elif key and class_key(key) not in keys and self.built_in(name):
                message = f"No class is called {quoted([key])}. They are {quoted(keys, 20)}."
                raise findings.refusal("unknown_metric", message)
            else:
                spelled.append(name)
        return tuple(spelled)

    def scoring_options(self, layout: Layout) -> dict[str, Any]:
        return {"classes": layout.classes}

    def require_installed(self, layout: Layout) -> None:
        if Takes.OUTLINES in layout.takes():
            outlines.require_installed()

    def suits(self, predicted: Predicted, takes: str) -> bool:
        values = predicted.values
        return values is not None and (takes != Takes.OUTLINES or has_masks(values))

    def class_sizes(self, truth: Truth) -> Ints:
        objects, images = flat(truth.values)
        present = objects.select("class", image=images).unique()["class"]
        return np.bincount(present, minlength=truth.class_count)

    def _wants_masks(self, metrics: Collection[str]) -> bool:
        return any(m.takes == Takes.OUTLINES for name in metrics for m in self.built_in(name))

    # Labels

    def tidy_labels(self, table: Table, options: LabelOptions, *, is_stated: bool) -> Table:
        named = [column for name in options.targets for column in table.find(name)]
        if not is_stated and (options.targets not in ((), (TARGET,)) or not self._may_fit(table)):
            return table
        boxes = by_box(table, next(iter(named), None))
        if not (is_stated or labels.are_boxes(boxes)):
            return table
        if others := [name for name in named if name in boxes.frame.columns]:
            way = Option("target", None, "only for a column that lists each image's objects")
            message = f"{table.describe(others)} holds no list of objects. Name no target."
            raise refused("ambiguous_target", message, options=[way])
        return labels.by_images(boxes, options, wants_masks=self._wants_masks(options.metrics))

    def _may_fit(self, table: Table) -> bool:
        has_boxes = first_named(table, f"{TARGET} annotations") or columns.box_columns(table)
        return bool(has_boxes and first_named(table, columns.IMAGE))

    def recognises_columns(self, table: Table, options: LabelOptions) -> bool:
        dtype = table.frame.schema.get(TARGET)
        return dtype == pl.List(labels.RECORD)

    def recognises_folder(self, paths: Sequence[str], read: Callable[[str], bytes]) -> bool:
        return yolo.holds_boxes(paths, read)

    def find_columns(
        self, table: Table, options: LabelOptions, ids: Columns, targets: Columns, free: list[str]
    ) -> tuple[Columns, Columns]:
        return ids or (first_named(table, f"{columns.IMAGE} id") or free[0],), (TARGET,)

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return targets.to_series().is_null()

    def read_labels(self, cells: LabelCells) -> LabelValues:
        return labels.read_labels(cells)

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        return dict(labels.settled)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        return pl.DataFrame({TARGET: labels.as_cells(values, classes.classes_of(layout))})

    def training_files(self, layout: Layout, table: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
        if TARGET in table:
            yield from training.files(layout, table)

    def label_columns_in(self, table: Table, layout: Layout) -> list[str]:
        if not columns.box_columns(table):
            return table.named(names.folded(f"annotations {columns.MASK}"))
        named = tuple(filter(None, (layout.group, *layout.slices)))
        kept = labels.image_columns(table, layout.id_columns, named)
        return [name for name in table.frame.columns if name not in kept]

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        """Return each image's number of objects, and its commonest class."""
        lists = pl.Series(truth.values).list
        of_class = lists.eval(pl.element().struct.field("class").mode().min()).list.first()
        return [lists.len().alias(TARGET), of_class.fill_null(-1).cast(pl.String).alias(TARGET)]

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        """Return each image's rarest class."""
        objects, images = flat(truth.values)
        ranks = np.argsort(np.argsort(self.class_sizes(truth), kind="stable"))
        rarest = np.full(len(truth), len(ranks))
        np.minimum.at(rarest, images, ranks[objects["class"]])
        return pl.DataFrame({TARGET: rarest})

    # Predictions

    def tidy_predictions(self, table: Table, layout: Layout) -> Table:
        table = by_box(table)
        if layout.id_columns == ("id",) and table.find("image_id") and table.find("id"):
            return replace(table, frame=table.frame.drop(table.find("id")))  # It numbers the boxes.
        image, (wanted, *others) = first_named(table, columns.IMAGE), layout.id_columns
        if image and not others and not table.find(wanted):
            return replace(table, frame=table.frame.rename({image: wanted}), unstripped={})
        return table

    def read_predictions(self, file: PredictionFile) -> Predicted:
        return predictions.read_predictions(file)

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        of_class = "category_id" if layout.own.get("class_ids") else "category"
        masks = ["segmentation"] if Takes.OUTLINES in layout.takes() else []
        numbers = dict.fromkeys((*BOX, "score"), pl.Float64())
        return {of_class: pl.String(), **numbers, **dict.fromkeys(masks, pl.String())}

    # Amending

    def correct(self, layout: Layout, old: Values, new: Values) -> tuple[Values, dict[str, Any]]:
        """A corrected image's objects replace all of its old ones."""
        areas = flat(new)[0]["area"]
        if len(areas) and areas.has_nulls() != (layout.own["box_units"] == "fractions"):
            message = f"The set's boxes are in {layout.own['box_units']}. Give these so too."
            raise refused("box_units", message)
        return new, {}

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        if self._wants_masks(changes.metrics) and old.own["image_sizes"] != "known":
            raise refused("image_sizes", "Masks need the images' sizes, which the set lacks.")
        options = super().amended_options(old, changes, guesses)
        if changes.classes is None:
            return replace(options, is_settled=True)
        # The classes that stay keep their numbers, unless new ones are given.
        return replace(options, task_options=changes.task_options)

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        count, (objects, _) = len(layout.classes or ()), flat(values)
        examples = objects[np.zeros(count, np.intp)].with_columns(
            pl.Series("class", np.arange(count), pl.Int32)
        )
        return pl.concat([pl.Series(values), by_image(examples, np.arange(count), count)])

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        objects, images = flat(values)
        flags = np.zeros((len(values), len(layout.classes or ())), np.bool_)
        flags[images, objects["class"]] = True
        return flags

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        if class_map is None or predicted.values is None:
            return predicted
        found, images = flat(predicted.values)
        indexes = pl.Series("class", class_map.argmax(axis=1)[found["class"]], pl.Int32)
        found = found.with_columns(indexes, image=images).sort(
            "image", "class", "score", descending=[False, False, True], maintain_order=True
        )
        return Predicted(by_image(found.drop("image"), images, len(predicted.values)))


TASK = Detection()
