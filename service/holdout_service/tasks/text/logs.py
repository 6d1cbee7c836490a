"""The sample logs of lm-evaluation-harness and Inspect, as predictions.

Only what the model said is read. A log's own targets, filters and scores never are.
"""

import copy
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from holdout_service import work
from holdout_service.messages import FileRefused, Note, refused
from holdout_service.tables import names
from holdout_service.tables.faults import quoted
from holdout_service.tables.formats.archives import ZIP_ENTRY, ZIP_STARTS, read_member, unpack
from holdout_service.tables.formats.objects import series_of
from holdout_service.tables.memory import PER_OBJECT, reserve_parsing
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.text.extraction import LETTERS, Rule

Json = dict[str, Any]

_INSPECT_JSON = re.compile(rb'\W*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":\s*\{')
_INSPECT_HEADERS = ("header.json", "_journal/start.json")  # the second alone, while it runs
_ZSTANDARD = 93  # zip's number for it


def read_harness(table: Table, layout: Layout) -> Table:
    """Return the samples that the harness logged as answers, and any other table as it is."""
    if not {"doc_id", "resps"} <= set(table.frame.columns):
        return table
    # A question has a line for each of its task's filters, with the same responses.
    keys = table.frame.select("doc_id", "resps").to_struct()
    table = table.take(keys.is_first_distinct().to_numpy())
    numbers = table.frame["doc_id"].cast(pl.Int64)
    if not layout.id_columns:
        _require_all(sorted(numbers))
        table = table.take(numbers.arg_sort().to_numpy())

    def parsed(name: str) -> list[Any]:
        cells = table.frame.get_column(name, default=pl.repeat(None, len(numbers), eager=True))
        return [json.loads(cell) if isinstance(cell, str) else cell for cell in cells.to_list()]

    records = [{"doc_id": n} | (doc or {}) for n, doc in zip(numbers, parsed("doc"), strict=True)]
    requests = zip(parsed("resps"), parsed("arguments"), strict=True)
    answers = [_responses(*request, layout) for request in requests]
    frame = _frame(records, layout.id_columns, answers)
    notes = (*table.notes, _was_read("lm-evaluation-harness"))
    return replace(table, frame=frame, notes=notes, index=None, spellings={}, unstripped={})


def _responses(responses: list[list[Any]], arguments: Json | None, layout: Layout) -> list[str]:
    """Return what was generated, or the letter of the likeliest choice."""
    if len(responses) == 1 and not any(isinstance(each, list) for each in responses[0]):
        return responses[0]
    # For mutual information, each choice is asked once more without its question.
    asked = [each for each in (arguments or {}).values() if each and each["arg_0"]]
    likelihoods = [float(each[0][0]) for each in responses[: len(asked) or None]]
    if layout.own.get("extract") != Rule.CHOICE or not 1 < len(likelihoods) <= len(LETTERS):
        raise refused(
            "log_of_likelihoods",
            "The log holds likelihoods, which answer only a set that is scored by up to ten "
            "choices. Run a task whose output type is generate_until.",
        )
    return [LETTERS[likelihoods.index(max(likelihoods))]]


def read_inspect(data: bytes | bytearray, reading: Reading) -> Table | None:
    """Read a log in Inspect's `eval` or `json` format, with a sample for each epoch."""
    if not reading.expected.are_predictions or (log := _open_inspect(data, reading)) is None:
        return None
    dataset, samples = log
    records: dict[Any, Json] = {}
    epochs: dict[Any, dict[int, list[str]]] = {}
    for sample in samples:
        key = sample["id"]
        records[key] = {"id": key} | (sample.get("metadata") or {})
        epochs.setdefault(key, {})[sample["epoch"]] = list(_completions(sample)) or [""]
    keys, id_columns = list(records), reading.expected.ids
    if not id_columns:
        if dataset.get("shuffled"):
            raise _unordered("its questions were shuffled")
        places = {key: place for place, key in enumerate(dataset.get("sample_ids") or sorted(keys))}
        keys.sort(key=places.__getitem__)
        _require_all([places[key] for key in keys])
    answers = [[text for _, texts in sorted(epochs[key].items()) for text in texts] for key in keys]
    if len(id_columns) == 1:  # A sample's id is the set's, unless its metadata has that.
        records = {key: {id_columns[0]: key} | record for key, record in records.items()}
    frame = _frame([records[key] for key in keys], id_columns, answers)
    return replace(Table.of_rows(frame), notes=(_was_read("Inspect"),))


def _open_inspect(data: bytes | bytearray, reading: Reading) -> tuple[Json, Iterable[Json]] | None:
    """Return what a log says of its data set, and its samples."""
    if not (data.startswith(ZIP_STARTS) and any(n.encode() in data for n in _INSPECT_HEADERS)):
        if not _INSPECT_JSON.match(text := unpack(data, reading)):
            return None
        log = _parse(text, reading)
        return log["eval"]["dataset"], log.get("samples") or ()
    reading.require_shape(count := data.count(ZIP_ENTRY), 1)
    reserve_parsing(count, 10 * PER_OBJECT, "members")
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = {member.filename: member for member in archive.infolist()}  # A retry comes later.
    if not (headers := [members[name] for name in _INSPECT_HEADERS if name in members]):
        return None
    unpacked = 0

    def read(member: zipfile.ZipInfo) -> Json:
        nonlocal unpacked
        work.checkpoint()
        if member.compress_type == _ZSTANDARD:  # which zipfile reads only from Python 3.14
            member = copy.copy(member)
            member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
            del member.CRC
        text = unpack(read_member(archive, member, reading), reading)
        reading.require_size(unpacked := unpacked + len(text))
        return _parse(text, reading)

    samples = (read(m) for name, m in members.items() if re.fullmatch(r"samples/.+\.json", name))
    return read(headers[0])["eval"]["dataset"], samples


def _parse(text: bytes | bytearray, reading: Reading) -> Json:
    reading.require_size(len(text))
    reserve_parsing(sum(map(text.count, (b",", b"[", b"{"))), PER_OBJECT)
    reserve_parsing(len(text), 8, "decoded")
    document: Json = json.loads(text)
    return document


def _completions(sample: Json) -> Iterator[str]:
    """Yield what the model answered at last, without its reasoning."""
    output = sample.get("output") or {}
    choices = output.get("choices") or ()
    if len(choices) < 2 and output.get("completion"):  # An agent may set it apart from any message.
        yield output["completion"]
        return
    for choice in choices:
        content = choice["message"]["content"]
        if isinstance(content, list):
            content = "\n".join(part["text"] for part in content if part["type"] == "text")
        yield content


def _frame(records: list[Json], ids: Sequence[str], answers: list[list[str]]) -> pl.DataFrame:
    fields = [{names.fold(name): value for name, value in each.items()} for each in records]
    if lacking := [name for name in ids if fields and names.fold(name) not in fields[0]]:
        raise refused(
            "missing_id_column",
            f"Rows of this test set match by id, and the log's questions have no field "
            f"{quoted(lacking)}. Run the evaluation on the set's inputs, with their ids.",
        )
    columns = {name: series_of([each.get(names.fold(name)) for each in fields]) for name in ids}
    return pl.DataFrame(columns | {"prediction": pl.Series(answers, dtype=pl.List(pl.String))})


def _require_all(places: list[int]) -> None:
    if places != list(range(len(places))):
        raise _unordered("it lacks some questions, or has some twice")


def _unordered(why: str) -> FileRefused:
    message = (
        f"Rows of this test set match by position, and the log does not give that: {why}. "
        "Send one log of all the set's questions, in their order."
    )
    return refused("log_order", message)


def _was_read(tool: str) -> Note:
    message = f"This is a log of {tool}. Its answers were read, and not its targets or scores."
    return Note("log_read", message)
