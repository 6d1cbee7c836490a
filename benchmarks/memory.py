"""Each request's peak of memory, beside what it reserved: by format, shape and operation. On Linux.

    python benchmarks/memory.py [--scale 1] [CASE ...]

Every request meets a server that has just started, so that no earlier one has left it any memory.
"""

import argparse
import gzip
import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import peak_megabytes, verdict

import holdout
from tests.support.processes import forked_server

# What the libraries take at their first use, whatever the file. The budget leaves room for it.
FIRST_USE_MEGABYTES = 60

Steps = Iterator[tuple[str, Callable[[holdout.Vault], object]]]
RANDOM = np.random.default_rng(0)


def record_reservations(file: Path) -> None:
    """In the server: write down what each request has reserved when it ends."""
    from holdout_service.api.admission import Admission

    remove = Admission._remove

    def recording(self, job) -> None:
        with file.open("a") as record:
            print(job.wanted, file=record)
        remove(self, job)

    Admission._remove = recording


def ids(rows: int) -> pl.DataFrame:
    return pl.select(id="row-" + pl.int_range(rows).cast(pl.String))


def sentences(rows: int, words: int) -> pl.Series:
    vocabulary = pl.Series([f"{word:x}e" for word in range(30_000)])
    chosen = vocabulary.gather(RANDOM.integers(0, len(vocabulary), rows * words))
    return chosen.reshape((rows, words)).arr.join(" ")


def saved(write: Callable[[io.BytesIO], object]) -> bytes:
    write(file := io.BytesIO())
    return file.getvalue()


def csv(table: pl.DataFrame) -> bytes:
    return saved(table.write_csv)


def life(table: pl.DataFrame, predicted: pl.DataFrame, metrics: list[str], **options) -> Steps:
    """Every operation on a table with the columns `id` and `y`."""
    file, predictions, options = csv(table), csv(predicted), {"metrics": metrics, **options}
    yield "seal", lambda vault: vault.seal("a", csv(table["id", "y"]), **options)
    yield "check", lambda vault: vault.test_set("a").check(predictions)
    yield "submit", lambda vault: (a := vault.test_set("a")).submit(a.freeze({"n": 1}), predictions)
    fixes = csv(table["id", "y"][:2].with_columns(pl.col("id").reverse()))
    yield "amend", lambda vault: vault.test_set("a").amend(fixes, name="b", reason="a mistake")
    if table.width > 2:
        yield "split", lambda vault: vault.split("c", file, target="y", quiet=True, **options)
        yield "download", lambda vault: vault.test_set("c").train()
        yield "leak check", lambda vault: vault.test_set("c").leaks(file)


def narrow(scale: float) -> Steps:
    rows = int(1_000_000 * scale)
    table = ids(rows).with_columns(x=RANDOM.random(rows).round(6), y=np.arange(rows) % 2)
    predicted = table.select("id", y="x").sample(fraction=1, shuffle=True)
    return life(table, predicted, ["roc_auc", "log_loss", "f1"])


def wide(scale: float) -> Steps:
    rows, classes = int(40_000 * scale), 100
    scores = pl.DataFrame(RANDOM.dirichlet([1] * classes, rows).round(4))
    labels = pl.Series(scores.columns).gather(np.arange(rows) % classes)
    predicted = ids(rows).hstack(scores)
    return life(predicted.with_columns(y=labels), predicted, ["log_loss", "roc_auc"])


def prose(scale: float) -> Steps:
    rows = int(20_000 * scale)
    table = ids(rows).with_columns(text=sentences(rows, 150), y=sentences(rows, 60))
    return life(
        table, ids(rows).with_columns(y=table["y"].shift(1, fill_value="a")), ["chrf", "wer"]
    )


def sets(scale: float) -> Steps:
    rows = int(300_000 * scale)
    tags = pl.Series(RANDOM.integers(0, 50, (rows, 5))).arr.to_list().list.unique()
    table = ids(rows).with_columns(y=tags.cast(pl.List(pl.String)).list.join(";"))
    return life(table, table.with_columns(pl.col("y").reverse()), ["f1_macro"], task="multilabel")


def spans(scale: float) -> Steps:
    rows = int(50_000 * scale)
    tags = pl.Series(["O", "O", "B-X", "B-Y"]).gather(RANDOM.integers(0, 4, rows * 50))
    table = ids(rows).with_columns(y=tags.reshape((rows, 50)).arr.join(" "))
    return life(table, table.with_columns(pl.col("y").reverse()), ["entity_f1"])


def run(scale: float) -> Steps:
    queries, depth = int(1000 * scale), 1000
    places = np.arange(queries * depth)
    ranked = pl.DataFrame({"query": places // depth, "document": places, "score": 1 / (1 + places)})
    judged = csv(ranked.gather_every(5).with_columns(score=1).rename({"score": "relevance"}))
    lines = ranked.select(
        "query", q0=pl.lit("Q0"), d="document", rank=1, s="score", tag=pl.lit("a")
    )
    trec = saved(partial(lines.write_csv, separator=" ", include_header=False))
    yield "seal", lambda vault: vault.seal("a", judged, metrics=["ndcg@10", "map"])
    yield "check", lambda vault: vault.test_set("a").check(trec)
    yield "submit", lambda vault: (a := vault.test_set("a")).submit(a.freeze({"n": 1}), trec)


def long_text(scale: float) -> Steps:
    texts = pl.concat([sentences(1, int(500_000 * scale)), sentences(99, 30)])
    table = ids(100).with_columns(text=texts, y=np.arange(100) % 2)
    options = {"target": "y", "metrics": ["accuracy"]}
    yield "split", lambda vault: vault.split("c", csv(table), quiet=True, **options)
    inputs = csv(table["id", "text"])
    yield "seal", lambda vault: vault.seal("a", csv(table["id", "y"]), inputs=inputs, **options)
    yield "leak check", lambda vault: vault.test_set("a").leaks(inputs)


def formats(scale: float) -> Steps:
    rows = int(500_000 * scale)
    table = ids(rows).with_columns(y=np.arange(rows) % 2, note=sentences(rows, 4))
    text = csv(table)
    files = {
        "gzip": gzip.compress(text, 1),
        "Windows-1252": text.replace(b"\n", b"\xe9 \r\n"),
        "stray quotes": text.replace(b"\n", b'"\n'),
        "spaces": saved(partial(table["id", "y"].write_csv, separator=" ")),
        "JSON": saved(table.write_json),
        "JSON Lines": saved(table.write_ndjson),
        "printed Python": str(dict(table["id", "y"].rows())).encode(),
        "Parquet": saved(table.write_parquet),
        "Feather": saved(partial(table.write_ipc, compression="zstd")),
        "xlsx": saved(partial(table.head(rows // 10).to_pandas().to_excel, index=False)),
    }
    yield "seal", lambda vault: vault.seal("a", csv(table["id", "y"]), metrics=["accuracy"])
    for name, file in files.items():
        yield f"check of {name}", lambda vault, file=file: check(vault, file)


def emoji(scale: float) -> Steps:
    rows = int(5000 * scale)
    table = ids(rows).with_columns(y=np.arange(rows) % 2, note=pl.lit("a, 'b' 🙂" + "c" * 10_000))
    yield "seal", lambda vault: vault.seal("a", csv(table["id", "y"]), metrics=["accuracy"])
    yield "check of CSV", lambda vault: check(vault, csv(table))
    yield "check of JSON", lambda vault: check(vault, saved(table.write_json))


def check(vault: holdout.Vault, file: bytes) -> None:
    with suppress(holdout.InvalidFile):  # The workbook has only some of the rows.
        vault.test_set("a").check(file)


CASES = {
    case.__name__: case
    for case in (narrow, wide, prose, sets, spans, run, long_text, formats, emoji)
}


def measure(name: str, scale: float) -> Iterator[float]:
    """Yield each request's peak, as a share of what it reserved."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOLDOUT_HOME"] = folder
        record = Path(folder) / "reserved"
        for operation, send in CASES[name](scale):
            record.write_text("")
            with (
                forked_server(Path(folder), prepare=partial(record_reservations, record)) as server,
                server.admin() as vault,
            ):
                process = psutil.Process(server.process.pid)
                before = process.memory_info()
                send(vault)
                loaded = process.memory_info().shared - before.shared  # the libraries' code
                peak = peak_megabytes(process.pid) - (before.rss + loaded) / 2**20
            reserved = max(map(int, record.read_text().split())) / 2**20
            print(f"{name}, {operation}: {peak:,.0f} MB of {reserved:,.0f} reserved", flush=True)
            yield peak / (reserved + FIRST_USE_MEGABYTES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="of each file's size")
    given = parser.parse_args()
    shares = [share for name in given.cases or CASES for share in measure(name, given.scale)]
    sys.exit(not verdict("the highest peak, in what was reserved", max(shares), "at most", 1))
