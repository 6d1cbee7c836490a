"""Valid inputs for the fuzzer to start from."""

import gzip
import json
import tempfile
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from holdout_service.testing import temporary_vault
from tests.datasets.examples import rows
from tests.datasets.helpers import saved
from tests.proofs.real import real_files
from tests.tables.test_formats import FORMS

SHEET = "xl/worksheets/sheet1.xml"


def _records(*values):
    lines = (json.dumps({"id": key, "y": it}) for key, it in zip("abcd", values, strict=True))
    return "\n".join(lines).encode()


_BINARY = rows("a,yes; b,no; c,yes; d,no")
_NUMBERS = rows("a,1.5; b,-2; c,3e2; d,4")
_LISTS = _records(["x", "y"], [], ["y"], ["z"])
_TAGS = b"Ada B-PER\nLee I-PER\nran O\n\nto O\nRome B-LOC\n"
_TEXTS = rows('a,the cat sat; b,"one, two"; c,Zoë; d,42')

# Settings, labels and predictions for each kind of task.
KINDS = [
    ({}, _BINARY, _BINARY),
    ({"metrics": ["roc_auc", "log_loss", "f1"]}, _BINARY, rows("a,.9; b,.2; c,.5; d,1e-3")),
    (
        {"metrics": ["log_loss", "f1_macro", "mcc"]},
        rows("cat; dog; eel; cat", None),
        rows(".8,.1,.1; .2,.5,.3; 0,0,1; .3,.3,.4", "cat,dog,eel"),
    ),
    ({"metrics": ["rmse", "mae", "r2", "pearson", "spearman"]}, _NUMBERS, _NUMBERS),
    (
        {"metrics": ["mae"], "target": "y", "group": "g", "weight": "w", "slices": "s"},
        rows("a,1,p,1,x; b,2,p,.5,x; c,3,q,2,z; d,4,r,1,z", "id,y,g,w,s"),
        _NUMBERS,
    ),
    ({"metrics": ["f1_micro", "f1_macro"], "task": "multilabel"}, _LISTS, _LISTS),
    (
        {"metrics": ["ndcg@10", "map", "mrr"]},
        b"1 0 a 2\n1 0 b 0\n2 0 a 1\n",
        b"1 Q0 b 1 9 run\n1 Q0 a 2 8 run\n2 Q0 a 1 1 run\n",
    ),
    ({"task": "spans"}, _TAGS, _TAGS),
    ({"metrics": ["exact_match", "bleu", "wer"]}, _TEXTS, _TEXTS),
]


def tables():
    forms = [it.encode() if isinstance(it, str) else it for it in FORMS.values()]
    plain = saved(pl.read_ndjson(_LISTS).write_parquet, compression="uncompressed")
    return [*forms, plain, saved(np.save, np.eye(3)), *(kind[1] for kind in KINDS)]


@cache
def workbook_parts():
    with zipfile.ZipFile(BytesIO(FORMS["xlsx with notes and a title"])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return parts | {SHEET: parts[SHEET.replace("1", "2")]}


def _in_each_format(column):
    for number, kind in enumerate(KINDS):
        files = [kind[column]]
        if files[0].startswith((b"id,", b"{")):
            frame = (pl.read_csv if files[0].startswith(b"id,") else pl.read_ndjson)(files[0])
            files += [frame.write_json().encode(), frame.write_ndjson().encode()]
            files.append(saved(frame.write_parquet, compression="uncompressed", statistics=False))
        yield from (bytes([number]) + file for file in files)


def labels():
    return list(_in_each_format(1))


def predictions():
    return list(_in_each_format(2))


def typed_dates():
    return [
        b"2027-03-14T18:00:00.5+01:00",
        b"14 March 2027 6pm CET",
        b"3/14/2027 6:00 PM UTC+5:30",
        b"14.3.2027 24:00 (Europe/Berlin)",
        b"Sunday, March 14th, 2027",
        b"9999-12-31 AoE",
    ]


def time_columns():
    return [
        b"\n2027-03-14\n2027-03-15T18:00:00Z\n2027-03-16 06:30+01:00",
        b"\n14/03/2027 6:00 PM\n01/04/2027",
        b"\nMarch 14, 2027\n15 Mar 2027",
        b"\n1800000000\n1800000001.5",
        b"\n20270314\n20270315",
        b"\n2027-Q1\n2027-03",
        b"%d/%m/%Y %H:%M\n03/04/2027 18:00",
        b"number\n1\n2.5",
    ]


def pipelines():
    return [
        b'\0{"model": "knn", "params": {"k": [1, 2.5e-3, null, true]}, "threshold": 0.5}',
        b'\1model = "knn"\nuntil = 2026-01-31T10:00:00Z\n[p]\nk = [1, inf]\n[[steps]]\na.b = 1',
        b"\2%YAML 1.2\n---\nbase: &b {k: 0x1F, 0: ~}\nrun:\n  <<: *b",
        b"\2at: 2026-01-31 10:00:00\nprompt: |\n  hi\nsteps:\n- a\n- b: true",
        b"\2a: !!str 1\nb: !!float 1\nc: !!int '1'\nd: [.nan, 1_000, 'x']\n? [1, 2]\n: !!null ''",
    ]


def evidence():
    with temporary_vault(rate_limit=0) as vault, tempfile.TemporaryDirectory() as folder:
        documents, key = real_files(vault, Path(folder)), vault.key()
    files = [json.dumps(it).encode() for it in documents.values()]
    receipt = json.dumps(documents["receipt"])
    files += [documents["receipt"]["checkpoint"].encode(), receipt.encode("utf-16")]
    return [f"{key}\n".encode() + it for it in (*files, gzip.compress(receipt.encode()))]
