"""The parsers, each as a function of bytes that raises unless its input is read or refused well."""

import json
import tempfile
import zipfile
from contextlib import suppress
from datetime import UTC
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl

from holdout.protocol.checkpoints import VerifierKey
from holdout.protocol.evidence.files import Wanted
from holdout.protocol.evidence.opening import verify_path
from holdout.protocol.faults import Fault, UpgradeNeeded
from holdout.protocol.pipeline_files import parse_pipeline
from holdout_service import datasets, metrics
from holdout_service.dates import read_time
from holdout_service.limits import Limits
from holdout_service.messages import Refusal
from holdout_service.splits.times import read_times
from holdout_service.vault.sealing.questions import ask_once
from holdout_service.vault.sealing.seal import prepare_seal
from holdout_service.vault.sealing.sent_files import Sent
from holdout_service.vault.sealing.settings import SealSettings
from holdout_service.vault.submissions.freeze import frozen_form
from tests.fuzz import seeds

# Small, so that the fuzzer's cap on memory shows whatever gets past them.
LIMITS = Limits(max_unpacked_bytes=2**22, max_rows=10_000, max_columns=100)


def table(data):
    with suppress(Refusal):
        frame = datasets.read_table(data, LIMITS).frame
        assert 0 < frame.height <= LIMITS.max_rows
        assert frame.width <= LIMITS.max_columns


def workbook(data):
    """The sheet alone, since a change to a packed file only fails its checksum."""
    file = BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (seeds.workbook_parts() | {seeds.SHEET: data}).items():
            archive.writestr(name, content)
    table(file.getvalue())


def _sealed(kind, data):
    caller = SimpleNamespace(runtime=SimpleNamespace(limits=LIMITS))
    settings = SealSettings(name="fuzzed", **seeds.KINDS[kind][0])
    steps = partial(prepare_seal, caller, Sent(caller), data, None, None, None)
    # It asks the database about other sets, and there is none.
    with patch("holdout_service.vault.sealing.checks.hidden._check_hidden_elsewhere"):
        return ask_once(settings, steps)


def labels(data):
    """The first byte picks the settings. What is sealed can be stored and served."""
    try:
        sealed = _sealed(sum(data[:1]) % len(seeds.KINDS), data[1:])
    except Refusal:
        return
    layout = sealed.tables.labels.layout
    ids = datasets.unpack_ids(datasets.pack_ids(sealed.tables.labels.ids))
    answers = datasets.unpack_answers(datasets.pack_answers(sealed.tables.labels.answers), layout)
    for frame in (datasets.template(layout, ids), datasets.labels_frame(layout, ids, answers)):
        datasets.write_table(frame, "csv")


@cache
def _test_set(kind):
    return _sealed(kind, seeds.KINDS[kind][1])


def predictions(data):
    """The first byte picks the test set. Scoring a valid file never fails."""
    sealed = _test_set(sum(data[:1]) % len(seeds.KINDS))
    try:
        read = datasets.read_predictions(
            [data[1:]], sealed.tables.labels.layout, sealed.tables.labels.ids, LIMITS
        )
    except Refusal:
        return
    assert read.digest
    assert all(note.message for note in read.warnings)
    stored = datasets.unpack_predicted(b"".join(datasets.pack_predicted(read.predicted)))
    scored = metrics.score(sealed.metrics, sealed.tables.labels.answers.truth, stored)
    assert len(scored.estimates) == len(sealed.metrics)
    shown = metrics.released(
        scored.estimates, sealed.metrics, sealed.tables.labels.answers.truth, sealed.digits
    )
    for score in shown.values():
        json.dumps([score.low, score.value, score.high], allow_nan=False)
        assert score.low <= score.value <= score.high


def typed_date(data):
    try:
        moment = read_time(data.decode(errors="replace"), end_of_day=len(data) % 2 == 0)
    except ValueError:
        return
    assert moment.utcoffset() is not None
    if 1000 < moment.year < 9999:
        assert read_time(moment.astimezone(UTC).isoformat()) == moment.astimezone(UTC)


def time_column(data):
    """The first line is the format, if it is not empty."""
    time_format, *cells = data.decode(errors="replace").split("\n")
    with suppress(Refusal):
        if cells:
            assert len(read_times(pl.Series("day", cells), time_format or None)) == len(cells)


def pipeline(data):
    name = ("p.json", "p.toml", "p.yaml")[sum(data[:1]) % 3]
    try:
        read = parse_pipeline(data[1:], name)
    except ValueError as error:
        assert name in str(error)  # noqa: PT017
        return
    with suppress(Refusal):
        frozen = frozen_form(json.loads(json.dumps(read)), LIMITS)
        assert frozen_form(json.loads(frozen), LIMITS) == frozen


def evidence(data):
    """The first line is the key."""
    key, _, content = data.partition(b"\n")
    try:
        keys = [VerifierKey.parse(key.decode())]
    except ValueError:
        return
    with tempfile.NamedTemporaryFile() as file, suppress(Fault, UpgradeNeeded):
        Path(file.name).write_bytes(content)
        verify_path(Path(file.name), keys, Wanted(set()))


# Each with what makes its seeds.
TARGETS = {
    "table": (table, seeds.tables),
    "workbook": (workbook, lambda: [seeds.workbook_parts()[seeds.SHEET]]),
    "labels": (labels, seeds.labels),
    "predictions": (predictions, seeds.predictions),
    "typed_date": (typed_date, seeds.typed_dates),
    "time_column": (time_column, seeds.time_columns),
    "pipeline": (pipeline, seeds.pipelines),
    "evidence": (evidence, seeds.evidence),
}
