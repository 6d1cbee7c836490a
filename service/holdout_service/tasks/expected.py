"""What the reader of tables is told about each task's files."""

from dataclasses import replace
from typing import Any

from holdout_service.metrics import Task
from holdout_service.tables.reading import Expected, TextReader, ValueType
from holdout_service.tasks.ranking import trec
from holdout_service.tasks.spans import conll
from holdout_service.tasks.text import transcripts

_BY_TASK: dict[Task | None, tuple[ValueType | None, tuple[TextReader, ...]]] = {
    None: (None, (trec.read, conll.read)),
    Task.BINARY: (ValueType.CLASS, ()),
    Task.MULTICLASS: (ValueType.CLASS, ()),
    Task.MULTILABEL: (ValueType.SET, ()),
    Task.REGRESSION: (ValueType.NUMBER, ()),
    Task.RANKING: (ValueType.MAPPING, (trec.read,)),
    Task.TEXT: (ValueType.TEXT, (transcripts.read,)),
    Task.SPANS: (ValueType.SEQUENCE, (conll.read, conll.read_token_table)),
}


def expected_for(task: Task | None, *known: Any, **known_by_name: Any) -> Expected:
    """`Expected` with the value type and the formats of a task, which may be unknown."""
    value_type, readers = _BY_TASK[task]
    return replace(Expected(value_type, *known, **known_by_name), readers=readers)
