"""How a successor's rules differ from those of the set that it amends."""

from pydantic import BaseModel

from holdout_service.metrics import Tokenizer
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.rules import rules_of


class Change(BaseModel):
    setting: str
    before: list[str]
    after: list[str]


def changes_between(old: TestSet, new: TestSet) -> list[Change]:
    before, after = _settings(old), _settings(new)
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


def _settings(test_set: TestSet) -> dict[str, list[str]]:
    rules = rules_of(test_set)
    columns = rules.columns
    told = {
        "rows": f"{rules.rows:,}",
        "task": rules.task,
        "metrics": rules.metrics,
        "classes": rules.classes,
        "positive": rules.positive,
        "normalisation": rules.normalisation,
        "tokenizer": rules.tokenizer or Tokenizer.USUAL,
        "id": columns.id,
        "inputs": [name for name in columns.inputs or () if name not in columns.id],
        "group": columns.group,
        "slices": columns.slices,
        "text": columns.text,
        "time": columns.time,
    }
    return {
        setting: [str(value)] if isinstance(value, str) else list(value or ())
        for setting, value in told.items()
    }
