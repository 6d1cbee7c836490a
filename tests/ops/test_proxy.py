"""The shipped nginx settings, in front of two replicas on one PostgreSQL, and with TLS."""

import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from ruamel.yaml import YAML

import holdout
from holdout_service.ops.run import SHUTDOWN_SECONDS
from holdout_service.settings import Settings
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.databases import empty_database
from tests.support.processes import forked_server, wait_until
from tests.support.programs import require
from tests.support.scenes import numbers, table
from tests.support.servers import free_port, wait_until_ready

ROOT = Path(__file__).parents[2]
SERVICES = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"]
AROUND = """
daemon off; user root; pid nginx.pid;
events {}
http {
    client_body_temp_path spool; proxy_temp_path spool;
    fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;
    upstream replicas { %s }
    %s
}
"""


@contextmanager
def proxy(servers, folder, more_lines=""):
    port, log, nginx = free_port(), folder / "nginx.log", require("nginx")
    shipped = (ROOT / "deploy/nginx.conf").read_text()
    for in_compose, here in {
        "listen 8080;": f"listen 127.0.0.1:{port}; {more_lines}",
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
def test_nothing_is_spooled_and_a_lost_replica_loses_nothing(tmp_path):
    with (
        empty_database("postgres", tmp_path) as database,
        forked_server(tmp_path, database) as lost,
        forked_server(tmp_path, database) as left,
        proxy([lost, left], tmp_path) as url,
        holdout.Vault(url, left.token) as admin,
    ):
        # nginx unlinks a temporary file at once, which leaves only this trace.
        untouched = (tmp_path / "spool").stat().st_mtime_ns
        ids = [f"r{row:0190}" for row in range(6000)]
        large = admin.seal("large", table(id=ids, y=numbers(6000, 0)), metrics=["mae"])
        with http(admin) as client:
            in_chunks = iter([table(id=ids, prediction=numbers(6000, 1))])
            assert client.post("/test-sets/large/checks", content=in_chunks).status_code == 200
            assert client.get(f"{url}/metrics").status_code == 404
        assert len(large.template().to_polars()) == 6000
        assert (tmp_path / "spool").stat().st_mtime_ns == untouched

        churn = admin.seal("churn", LABELS, metrics=["accuracy"])
        first = score(churn, 1, name="a/b c")
        lost.kill()
        assert churn.spec("a/b c").result.scores == first.scores
        assert [score(churn, wrong).look for wrong in (1, 2, 3)] == [1, 2, 3]


def certify(folder):
    """Writes a private authority's certificate, and the one that it gives to loopback."""
    new = "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=vault -keyout privkey.pem -out fullchain.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=CA:FALSE",
    ):
        command = [require("openssl"), *new.split(), *options.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.mark.heavy
def test_the_manuals_tls_lines_serve_a_client_that_trusts_the_authority(tmp_path):
    certify(tmp_path)
    (lines,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    address = f"127.0.0.1:{free_port()}"
    lines = lines.replace("8443", address).replace("/etc/nginx/tls", str(tmp_path))
    trusted = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with (
        forked_server(tmp_path) as server,
        proxy([server], tmp_path, lines),
        httpx.Client(base_url=f"https://{address}", verify=trusted, trust_env=False) as browser,
    ):

        def list_sets(**more):
            login = {"HOLDOUT_URL": f"https://{address}", "HOLDOUT_TOKEN": server.token}
            command = [Path(sys.executable).with_name("holdout"), "list"]
            env = os.environ | login | more
            return subprocess.run(command, env=env, capture_output=True, text=True)

        assert "SSL_CERT_FILE" in list_sets().stderr
        assert list_sets(SSL_CERT_FILE=str(tmp_path / "ca.pem")).returncode == 0
        assert "Secure" in browser.get("/sign-in").headers["set-cookie"]


def test_compose_has_no_default_password_and_keeps_the_key_apart():
    password = SERVICES["database"]["environment"]["POSTGRES_PASSWORD"]
    assert password.startswith("${POSTGRES_PASSWORD:?")
    assert [name for name, it in SERVICES.items() if "key:/data" in it["volumes"]] == ["server"]
    assert [name for name, it in SERVICES.items() if "ports" in it] == ["proxy"]


def test_the_proxy_has_as_long_to_stop_as_the_server_drains():
    for name in ("proxy", "server"):
        assert 60 * int(SERVICES[name]["stop_grace_period"].removesuffix("m")) > SHUTDOWN_SECONDS


def test_the_manuals_four_servers_fit_into_postgresqls_100_connections():
    reserved, for_commands = 3, 5
    assert 4 * Settings.model_fields["connections"].default <= 100 - reserved - for_commands


@pytest.mark.heavy
def test_the_proxys_stop_signal_lets_an_upload_finish(tmp_path):
    with (
        forked_server(tmp_path) as server,
        proxy([server], tmp_path) as url,
        holdout.Vault(url, server.token) as admin,
        http(admin) as client,
    ):
        admin.seal("churn", LABELS, metrics=["accuracy"])
        file, stop = table(id=LABELS, prediction=LABELS.values()), SERVICES["proxy"]["stop_signal"]

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0

        def upload():
            yield file[:20]
            # Its one worker has taken up this request once it answers a later one.
            httpx.get(f"{url}/health", trust_env=False)
            os.kill(int((tmp_path / "nginx.pid").read_text()), signal.Signals[stop])
            wait_until(lambda: not listens(), "nginx to begin stopping")
            yield file[20:]

        assert client.post("/test-sets/churn/checks", content=upload()).status_code == 200


@pytest.mark.heavy
def test_the_health_checks_ignore_http_proxy(tmp_path):
    of_image = json.loads(re.search(r" CMD (\[.*)", (ROOT / "Dockerfile").read_text())[1])
    commands = (
        [sys.executable, *of_image[1:]],
        [require("busybox"), *SERVICES["proxy"]["healthcheck"]["test"][1:]],
    )
    with forked_server(tmp_path) as server, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        env = {"http_proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}"}
        env |= {"PATH": os.environ["PATH"]}
        checks = [
            [re.sub(r"http://[\d.:]+", server.url, word) for word in command]
            for command in commands
        ]
        assert [subprocess.run(check, env=env).returncode for check in checks] == [0, 0]
        server.kill()
        assert all(
            subprocess.run(check, env=env, capture_output=True).returncode for check in checks
        )


@pytest.mark.heavy
def test_compose_accepts_the_file_once_it_has_a_password(tmp_path):
    compose = shutil.which("docker-compose") or pytest.skip("no docker-compose: conda-forge has it")
    command = [compose, "--file", shutil.copy(ROOT / "docker-compose.yml", tmp_path), "config"]
    for env, is_valid in (({}, False), ({"POSTGRES_PASSWORD": "x"}, True)):
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert (done.returncode == 0) == is_valid, done.stderr
