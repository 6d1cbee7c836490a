"""The gate's rules, what was in production, and the verdicts."""

from collections import Counter
from collections.abc import Iterator

from holdout._views import gates as views
from holdout._views.blocks import Json
from holdout._views.words import was
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, Exhibit, declared, detected, prevented
from holdout_service.reports.names import Names
from holdout_service.reports.record import Record
from holdout_service.vault.results.logbook import MOST_ROWS

_PARTS = {"Verdicts": "verdicts", "In production": "promotions", "Rules": "rules"}


def gates(record: Record) -> Iterator[Block]:
    found = record.gates
    if found.rules:
        yield prevented(
            "A spec gets one verdict, by the rule and against the baseline that stood before its "
            "predictions were first scored, or their job was queued."
        )
    if tally := Counter(judged.verdict for judged in found.verdicts):
        yield detected(
            f"Verdicts: {listing(f'{count:,} {word}' for word, count in tally.items())}."
        )
        tested = (judged for judged in found.verdicts if judged.checks[0].check != "unchanged")
        passes = [judged.candidates for judged in tested if judged.verdict == "pass"]
        if (most := max(passes, default=0)) > 1:
            yield detected(f"A pass came after up to {counted(most, 'candidate')} had been tried.")
        if any(spec.withheld for spec in record.scored):
            text = "Verdicts are given on withheld scores too, and tell a little of them."
            yield detected(text, weighs=True)
    if overruled := sum(promotion.verdict in ("fail", "unclear") for promotion in found.promotions):
        yield detected(f"{was(overruled, 'spec')} promoted against its verdict.", weighs=True)
    if found.promotions:
        yield declared("That a promoted spec is the model in use is the promoter's word.")
    whole = found.model_dump(mode="json")
    shown = {
        part: [_renamed(item, record.names) for item in whole[part][:MOST_ROWS]]
        for part in _PARTS.values()
    }
    for title, table in views.tables(shown).items():
        yield Exhibit(title, table, len(whole[_PARTS[title]]))


def _renamed(item: Json, names: Names) -> Json:
    """Return a rule, a promotion or a verdict with all that users typed as the report gives it."""

    def rename(key: str, value: object) -> object:
        match key, value:
            case "by", str():
                return names.who(value)
            case "name" | "baseline_name", str():
                return names.of("Spec", value)
            case "column" | "value", str():
                return names.of(key.capitalize(), value)
            case "metric", str():
                return names.setting(value)
            case "reason", str():
                return names.text(value)
            case "at_least" | "at_most", dict():
                return {names.setting(metric): limit for metric, limit in value.items()}
            case "slice", dict():
                return _renamed(value, names)
            case "checks", list():
                return [_renamed(check, names) for check in value]
        return value

    return {key: rename(key, value) for key, value in item.items()}
