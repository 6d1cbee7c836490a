"""What a custodian can change in a successor."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from holdout.protocol.options import Option, answered
from holdout_service import datasets
from holdout_service.metrics import Normalisation, Task, Tokenizer
from holdout_service.models import ShortText, Text, wrap_in_list
from holdout_service.vault.core.fields import Column, DialectSettings, HeaderRows
from holdout_service.vault.sealing.settings import ClassName, ColumnOrNo, Columns, SetName


def _metric_names(value: Any) -> Any:
    """An option holds a whole list in one text, since it takes the place of the set's."""
    texts = wrap_in_list(value)
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        return value
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def _class_names(value: Any) -> Any:
    return answered({}, [Option("classes", value)])["classes"]


class RuleChanges(DialectSettings):
    """A setting that is left out stays as it is."""

    metrics: Annotated[tuple[ShortText, ...], BeforeValidator(_metric_names)] = Field(
        default=(), max_length=50, description="All of them, in their newest versions."
    )
    task: Task | None = None
    positive: ClassName | None = None
    classes: Annotated[tuple[ClassName, ...] | None, BeforeValidator(_class_names)] = None
    drop_unlabelled: bool = Field(
        default=False, description="Leave out rows of an unlisted class such as NA."
    )
    normalisation: Normalisation | None = None
    tokenizer: Tokenizer | None = None
    group: ColumnOrNo | None = Field(default=None, description="False if rows are independent.")
    slices: Columns | None = Field(default=None, description="All of them. Empty for none.")
    text: ColumnOrNo | None = None
    time: Column | None = None
    time_format: ShortText | None = None
    drop: Columns = Field(default=(), description="Inputs or ids not to serve, or `row-order`.")
    keep: Columns = Field(default=(), description="The same, to serve although the vault asks.")

    def given(self) -> dict[str, Any]:
        """Those that sealing takes too, under the same names."""
        names = set(RuleChanges.model_fields) - set(DialectSettings.model_fields)
        return self.model_dump(include=names, exclude_defaults=True)


class AmendSettings(RuleChanges):
    name: SetName = Field(description="The successor's.")
    reason: Text
    scores_for: ClassName | None = Field(
        default=None, description="With a new positive class: the one that stored scores are for."
    )
    allow_unscored: bool = Field(
        default=False, description="Go on though stored predictions do not fit the new rules."
    )
    target: Columns = Field(default=(), description="Where the file has the corrected labels.")
    header_rows: HeaderRows | None = None
    encoding: ShortText | None = None

    def file_options(self) -> datasets.LabelOptions:
        return datasets.LabelOptions(
            targets=self.target, drop_unlabelled=self.drop_unlabelled, **vars(self.dialect())
        )
