"""JSON documents that are no table. SQuAD's is flattened, and the others are refused."""

from typing import Any

from holdout.protocol.options import Option
from holdout_service.messages import FileRefused, refused
from holdout_service.tables import names
from holdout_service.tables.reading import Expected, ValueType

_PARTS = frozenset({"train", "training", "dev", "val", "valid", "validation", "test"})
_COCO_OBJECT = frozenset({"image_id", "category_id"})
_FEW = 10


def are_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and isinstance(value[0], dict)


def flattened(records: list[dict[str, Any]], expected: Expected) -> list[dict[str, Any]]:
    """Return a record for each question of SQuAD's articles, and other records as they are."""
    first = records[0]
    are_objects = first.keys() >= _COCO_OBJECT and first.keys() & {"bbox", "segmentation"}
    if are_objects and expected.value_type not in (None, ValueType.OBJECTS):
        raise _coco()
    if not are_records(first.get("paragraphs")) or "qas" not in first["paragraphs"][0]:
        return records
    return [
        {
            "id": question["id"],
            "title": article.get("title"),
            "context": paragraph["context"],
            "question": question["question"],
            "answers": {
                field: [answer.get(field) for answer in question.get("answers", ())]
                for field in ("text", "answer_start")
            },
        }
        for article in records
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]


def require_rows_by_id(document: dict[str, Any], expected: Expected) -> None:
    """Refuse an object whose keys name its sections, which would pass for a few rows' ids."""
    if are_records(document.get("images")) and are_records(document.get("annotations")):
        raise _coco()
    values = [value for value in document.values() if value is not None]
    are_containers = all(isinstance(value, list | dict) for value in values)
    if are_containers and len(_PARTS.intersection(map(names.fold, document))) > 1:
        raise refused(
            "several_tables",
            "The JSON holds several parts, such as train and test. Save one as a file of its own.",
        )
    fields = [value[0].keys() - {"id"} for value in values if are_records(value)]
    if len({_shape(value) for value in values if value not in ([], {})}) > 1 or (
        fields and not set.intersection(*fields)
    ):
        raise refused(
            "nested_document",
            "The JSON is a document with sections of different kinds, and no table. Save a record "
            "for each row, with its id and its label or prediction.",
        )
    if (
        expected.are_labels
        and expected.value_type is not ValueType.MAPPING
        and _may_be_columns(document)
    ):
        raise refused(
            "nested_document",
            "The JSON's few keys each hold a long list, so they seem to name columns, not rows.",
            options=[Option("target", None, "to name the key that holds the labels")],
        )


def _shape(value: Any) -> str:
    return "record" if isinstance(value, dict) else "records" if are_records(value) else "value"


def _may_be_columns(document: dict[str, Any]) -> bool:
    if not 0 < len(document) <= _FEW or all(key[-1:].isdigit() for key in document):
        return False
    lengths = {len(value) if isinstance(value, list) else 0 for value in document.values()}
    return len(lengths) == 1 and lengths.pop() > _FEW


def _coco() -> FileRefused:
    return refused(
        "nested_document",
        "The file is in COCO's format, of which only a detection task reads the boxes and masks. "
        "For captions or an image's classes, save a table with the image's id and its label.",
    )
