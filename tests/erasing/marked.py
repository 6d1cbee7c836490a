"""A vault with a marker planted wherever a set can hold text, and ways to search for it."""

import json
from pathlib import Path

import sqlalchemy as sa

from holdout_service.store.schema import Blob, BlobChunk, Job, WrappedKey
from tests.support.databases import behind_the_server
from tests.support.stand_ins import TEST_ROWS, Bench, as_csv, predictions

MARK = "zqxada"


def text(where):
    return f"{MARK}-{where}"


def marked_classes(admin, name):
    """A gated set whose columns, classes, slices, cells and all free text hold the marker."""
    rows = [
        {"id": f"r{row}", text("target"): text(f"class{row % 2}"), text("slice"): text(row % 3)}
        for row in range(300)
    ]
    inputs = [{"id": row["id"], text("input"): text(f"mail{row['id']}@x.org")} for row in rows]
    test_set = admin.seal(
        name,
        as_csv(rows).encode(),
        inputs=as_csv(inputs).encode(),
        target=text("target"),
        slices=[text("slice")],
        metrics=["accuracy"],
        description=text("description"),
        tags=text("tag"),
        looks=6,
    )
    test_set.tag(text("later tag"))
    test_set.set_description(text("later description"))
    test_set.top_up(2, reason=text("top-up"))
    test_set.reschedule(closes_at="2099-01-01", reason=text("dates"))
    test_set.set_gate(margin=0.05, each_slice=True)

    def score(model, is_wrong):
        spec = test_set.freeze({"model": text(model)}, name=text(model), note=text("note"))
        said = [
            {"id": row["id"], "prediction": text(f"class{(at + is_wrong(at)) % 2}")}
            for at, row in enumerate(rows)
        ]
        return test_set.submit(spec, as_csv(said).encode())

    first = score("old", lambda at: at < 9)
    test_set.promote(text("old"), reason=text("promotion"))
    score("new", lambda at: at % 3 == 0)
    assert MARK in json.dumps(test_set.gate(text("new")).raw)
    plan = test_set.make_plan({text("arm"): {"model": text("planned")}}, name=text("plan"))
    test_set.abandon_plan(plan, reason=text("abandoned"))
    test_set.report()
    return test_set, first


def marked_jobs(admin, name):
    """A set with a scored, a failed and a running job, and then amended to `name`-2."""
    bench = Bench(admin, name, description=text("description"))
    bench.sam.digest = bench.sam.upload(text("bundle").encode())
    bench.run(bench.sam, text("seed"), name=text("job"))
    bench.sam.queue(text("other"))
    bench.box.lease().crash(log=text("printed"))
    bench.tia.post("specs", pipeline={"model": text("file")}, name="file")
    bench.tia.ask("PUT", "submissions/file", content=predictions(TEST_ROWS, 1))
    settings = json.dumps({"name": f"{name}-2", "reason": text("amendment")}).encode()
    bench.cora.ask("POST", "amend", files={"settings": settings, "fixes": b"id,y\ntest0,4.5"})
    bench.move_to(f"{name}-2")
    bench.sam.queue(text("running"))
    bench.held = bench.box.lease().reach("test")
    return bench


def erase(user, name=None, **request):
    name = name or user.test_set
    return user.post(f"/test-sets/{name}/erase", reason="asked to", confirm=name, **request)


def secrets_in(database):
    """Pieces of each set's wrapped key, and of each ciphertext of a blob, job or subscription."""
    set_keys = sa.select(WrappedKey.wrapped).where(sa.func.length(WrappedKey.name) == 32)
    chunks = sa.select(BlobChunk.sealed).join(Blob).where(~Blob.in_bucket)
    with behind_the_server(database) as connection:
        addresses = sa.text("SELECT encrypted_target FROM subscriptions")
        queries = (set_keys, chunks, addresses, sa.select(Job.logs), sa.select(Job.outcome))
        return [cell[12:28] for query in queries for cell in connection.scalars(query) if cell]


def files_of(database):
    """All bytes of SQLite's files or, on PostgreSQL, of the vault's tables and indexes."""
    if database.startswith("sqlite"):
        path = Path(sa.make_url(database).database)
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    tables = "SELECT oid, reltoastrelid FROM pg_class WHERE relnamespace = 'public'::regnamespace"
    contents = sa.text("SELECT pg_read_binary_file(pg_relation_filepath(CAST(:oid AS oid)))")
    with behind_the_server(database) as connection:
        connection.exec_driver_sql("CHECKPOINT")
        oids = [oid for row in connection.exec_driver_sql(tables).all() for oid in row if oid]
        return b"".join(connection.scalar(contents, {"oid": oid}) for oid in oids)
