"""What the reader of tables is told about a task's files."""

from dataclasses import replace

from holdout_service.tables.reading import Expected
from holdout_service.tasks import TASKS, Task


def for_task(expected: Expected, task: Task | None) -> Expected:
    """Return `expected` with the value type and the formats of a task, which may be unknown."""
    if task is None:
        telltale = (reader for each in TASKS.values() for reader in each.telltale_readers)
        documents = tuple(reader for each in TASKS.values() for reader in each.document_readers)
        return replace(
            expected, value_type=None, readers=tuple(telltale), document_readers=documents
        )
    return replace(
        expected,
        value_type=task.value_type,
        readers=task.readers,
        document_readers=task.document_readers,
        binary_readers=task.binary_readers,
    )
