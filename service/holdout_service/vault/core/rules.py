"""A test set's rules, as replies show them and as its first log entry holds them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from holdout_service.datasets import Layout
from holdout_service.metrics import Better
from holdout_service.store.schema import Release, TestSet
from holdout_service.tasks import TASKS, TaskName


class SplitRule(BaseModel):
    method: Literal["stratified", "random", "time"]
    test: float | None = Field(description="Null where it came cut, or has a cut-off.")
    dev: float | None
    test_came_cut: bool
    folds: int | None
    seed: int
    group: str | None
    text: str | None
    time: str | None
    test_from: str | None
    dev_from: str | None
    gap: str | None


class PartSizes(BaseModel):
    train: int
    dev: int
    test: int
    left_out: int


class SplitInfo(BaseModel):
    rule: SplitRule
    rows: PartSizes
    balance: dict[str, dict[str, int]] | None = Field(
        description="The train and dev rows of the most common classes."
    )
    expected_interval: str = Field(description="A sentence on how wide intervals will be.")


class PinnedMetric(BaseModel):
    name: str
    version: int
    better: Better
    takes: str


class Columns(BaseModel):
    id: list[str] = Field(description="Empty where rows match by position.")
    target: list[str]
    group: str | None
    weight: str | None
    slices: list[str]
    text: str | None
    time: str | None
    inputs: list[str] | None


class Rules(BaseModel):
    name: str
    task: TaskName
    rows: int
    private_rows: int
    columns: Columns
    classes: list[str] | None
    positive: str | None
    task_options: dict[str, Any] = Field(description="Those of its task's own that have a value.")
    normalisation: str | None = Field(description="As in `task_options`.")
    tokenizer: str | None = Field(description="As in `task_options`. Null for spaces.")
    metrics: list[str]
    metric_details: list[PinnedMetric]
    digits: int | Literal["full"]
    competition: bool
    release: Release
    open_slices: bool
    hidden_inputs: bool = Field(description="Only runners get them, and only jobs are scored.")
    looks: int = Field(description="The budget of each entrant, with top-ups.")
    looks_per_day: int | None
    finals: int | None
    opens_at: datetime | None
    closes_at: datetime | None
    split: SplitInfo | None = Field(description="Null unless the vault cut it from a table.")


def rules_of(test_set: TestSet) -> Rules:
    layout = Layout.model_validate(test_set.layout)
    options = {} if test_set.erased_at else TASKS[layout.task].options_of(layout)
    return Rules(
        name=test_set.name,
        task=layout.task,
        rows=layout.rows,
        private_rows=test_set.private_rows,
        columns=Columns(
            id=list(layout.id_columns),
            target=list(layout.targets),
            group=layout.group,
            weight=layout.weight,
            slices=list(layout.slices),
            text=test_set.input_roles["text"],
            time=test_set.input_roles["time"],
            inputs=list(test_set.tables["inputs"]) if "inputs" in test_set.tables else None,
        ),
        classes=None if layout.classes is None else list(layout.classes),
        positive=layout.positive,
        task_options=options,
        normalisation=options.get("normalisation"),
        tokenizer=options.get("tokenizer"),
        metrics=list(layout.metrics),
        metric_details=[PinnedMetric(**metric) for metric in test_set.metrics],
        digits=test_set.digits or "full",
        competition=test_set.is_competition,
        release=test_set.release,
        open_slices=test_set.open_slices,
        hidden_inputs=test_set.hidden_inputs,
        looks=test_set.looks + test_set.extra_looks,
        looks_per_day=test_set.looks_per_day,
        finals=test_set.finals if test_set.is_competition else None,
        opens_at=test_set.opens_at,
        closes_at=test_set.closes_at,
        split=SplitInfo(**test_set.split) if test_set.split else None,
    )


class Change(BaseModel):
    setting: str
    before: list[str]
    after: list[str]


def changes_between(old: TestSet, new: TestSet) -> list[Change]:
    """Return how a successor's rules differ from those of the set that it amends."""
    before, after = _settings_as_text(old), _settings_as_text(new)
    versions = {metric["name"]: metric["version"] for metric in old.metrics}
    renewed = {
        m["name"] for m in new.metrics if versions.get(m["name"], m["version"]) != m["version"]
    }
    for side, test_set in ((before, old), (after, new)):
        side["metrics"] = [
            f"{m['name']} (version {m['version']})" if m["name"] in renewed else m["name"]
            for m in test_set.metrics
        ]
    # Of a wide table, only the columns that went.
    before["inputs"] = [name for name in before["inputs"] if name not in after["inputs"]]
    after["inputs"] = ["dropped"] if before["inputs"] else []
    if new.layout.get("has_neutral_ids") and _redrew_ids(old, new):
        before["id"], after["id"] = before["id"] or ["row order"], ["neutral ids"]
    return [
        Change(setting=setting, before=value, after=after[setting])
        for setting, value in before.items()
        if value != after[setting]
    ]


def _redrew_ids(old: TestSet, new: TestSet) -> bool:
    before, after = (set((version.decisions or {}).get("drop", ())) for version in (old, new))
    return not (after - before).isdisjoint(old.layout["id_columns"] or ["row-order"])


def _settings_as_text(test_set: TestSet) -> dict[str, list[str]]:
    rules = rules_of(test_set)
    columns, task = rules.columns, TASKS[rules.task]
    options = {**task.implied_options, **rules.task_options}
    settings = {
        "rows": f"{rules.rows:,}",
        "task": rules.task,
        "metrics": rules.metrics,
        "classes": rules.classes,
        "positive": rules.positive,
        **{name: str(options.get(name, "")) or None for name in task.Options.model_fields},
        "id": columns.id,
        "inputs": [name for name in columns.inputs or () if name not in columns.id],
        "group": columns.group,
        "slices": columns.slices,
        "text": columns.text,
        "time": columns.time,
    }
    return {
        setting: [str(value)] if isinstance(value, str) else list(value or ())
        for setting, value in settings.items()
    }
