"""The shipped nginx settings, in front of two replicas on one PostgreSQL."""

import subprocess
from contextlib import contextmanager

import pytest
from ruamel.yaml import YAML

import holdout
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.databases import empty_database
from tests.support.programs import require
from tests.support.scenes import numbers, table
from tests.support.servers import free_port, replicas, wait_until_ready

AROUND = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    client_body_temp_path spool; proxy_temp_path spool;
    fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;
    upstream replicas { %s }
    %s
}
"""


@contextmanager
def proxy(nginx, shipped, servers, folder):
    port, log = free_port(), folder / "nginx.log"
    for in_compose, here in {
        "listen 8080;": f"listen 127.0.0.1:{port};",
        "resolver 127.0.0.11 valid=5s;": "",
        "server:8000": "replicas",
    }.items():
        assert in_compose in shipped
        shipped = shipped.replace(in_compose, here)
    upstreams = " ".join(f"server {it.url.removeprefix('http://')};" for it in servers)
    (folder / "nginx.conf").write_text(AROUND % (upstreams, shipped))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", log]) as process:
        try:
            wait_until_ready(f"http://127.0.0.1:{port}", process, log)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.heavy
def test_nothing_is_spooled_and_a_lost_replica_loses_nothing(tmp_path, pytestconfig):
    nginx, shipped = require("nginx"), (pytestconfig.rootpath / "deploy/nginx.conf").read_text()
    with (
        empty_database("postgres", tmp_path) as database,
        replicas(tmp_path, database, 2) as servers,
        proxy(nginx, shipped, servers, tmp_path) as url,
        holdout.Vault(url, (servers[0].data / "admin.token").read_text()) as admin,
    ):
        # nginx unlinks a temporary file at once, which leaves only this trace.
        untouched = (tmp_path / "spool").stat().st_mtime_ns
        ids = [f"r{row:0190}" for row in range(6000)]
        large = admin.seal("large", table(id=ids, y=numbers(6000, 0)), metrics=["mae"])
        with http(admin) as client:
            in_chunks = iter([table(id=ids, prediction=numbers(6000, 1))])
            assert client.post("/test-sets/large/checks", content=in_chunks).status_code == 200
        assert len(large.template().to_polars()) == 6000
        assert (tmp_path / "spool").stat().st_mtime_ns == untouched

        churn = admin.seal("churn", LABELS, metrics=["accuracy"])
        first = score(churn, 1, name="a/b c")
        servers[0].process.kill()
        assert churn.spec("a/b c").result.scores == first.scores
        assert [score(churn, wrong).look for wrong in (1, 2, 3)] == [1, 2, 3]


def test_compose_has_no_default_password_and_keeps_the_key_apart(pytestconfig):
    services = YAML(typ="safe").load(pytestconfig.rootpath / "docker-compose.yml")["services"]

    assert services["database"]["environment"]["POSTGRES_PASSWORD"].startswith(
        "${POSTGRES_PASSWORD:?"
    )
    assert [name for name, it in services.items() if "key:/data" in it["volumes"]] == ["server"]
    assert [name for name, it in services.items() if "ports" in it] == ["proxy"]
