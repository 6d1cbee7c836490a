"""What a command can see and use. Each of these commands is bounded, in case a guard fails."""

import os
import secrets
import socket
import threading

import pytest

from holdout._runner.failures import Failure, Stopped
from holdout._runner.outputs import find_output
from holdout._runner.sandboxes.base import VARIABLES
from tests.support.runners import alive, nap, wait_until

MB = 10**6


def test_a_command_reads_its_input_and_writes_its_copy_and_its_output(sandbox, execute):
    done = execute(sandbox, "cp $HOLDOUT_INPUT/inputs.csv $HOLDOUT_OUTPUT/a; echo b >b; id -u >&2")

    assert done.failure is None
    assert find_output(done.output, done.input, done.limits).read_text() == "id\n1\n"
    assert (done.bundle / "b").read_text() == "b\n"
    assert int(done.log) != 0
    assert (done.bundle / "b").stat().st_uid != 0


def test_nothing_else_can_be_written(sandbox, execute):
    folders = "/input / /etc /bin /usr/lib $(dirname $(command -v python))"
    name = f"written-{secrets.token_hex(4)}"

    done = execute(
        sandbox, f"for at in {folders} /tmp; do ! touch $at/{name} 2>&- || echo $at; done"
    )

    assert done.log == "/tmp\n"
    assert execute(sandbox, f"test -e /tmp/{name}").cause == "crashed"


def test_no_variable_file_or_process_of_the_runner_is_seen(sandbox, execute, tmp_path, monkeypatch):
    secret = f"holdout_{secrets.token_hex(8)}"
    for name in "HOLDOUT_TOKEN", "https_proxy":
        monkeypatch.setenv(name, secret)
    (tmp_path / "vault.key").write_text(secret)
    files = (
        f"{tmp_path}/vault.key {__file__} /etc/shadow /etc/machine-id /proc/{os.getpid()}/environ"
    )

    done = execute(
        sandbox,
        f"env; cat /proc/[0-9]*/environ; for at in {files}; do [ ! -s $at ] || echo SEEN; done",
    )

    assert done.failure is None
    assert all(f"{name}={value}\n" in done.log for name, value in VARIABLES.items())
    assert secret not in done.log
    assert "SEEN" not in done.log


def test_there_is_no_network(sandbox, execute):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"""
            import socket
            print([name for _, name in socket.if_nameindex()])
            socket.socket().connect({listener.getsockname()})
        """
        done = execute(sandbox, python=connect)

    assert done.log.startswith("['lo']\n")
    assert "ConnectionRefusedError" in done.log


def test_a_loop_is_stopped_with_all_that_it_started(sandbox, execute):
    marker = nap()

    done = execute(sandbox, f"trap '' TERM; setsid sleep {marker} & sleep {marker}", seconds=0.3)

    assert done.cause == "out_of_time"
    assert not alive(marker)


def test_nothing_outlives_a_command_that_ends(sandbox, execute):
    marker = nap()

    assert execute(sandbox, f"setsid sleep {marker} >/dev/null 2>&1 &").failure is None
    assert not alive(marker)


def test_a_stopped_job_is_killed(sandbox, execute):
    marker = nap()

    def check():
        if alive(marker):
            raise Stopped

    with pytest.raises(Stopped):
        execute(sandbox, f"sleep {marker}; true", check=check)
    assert not alive(marker)


@pytest.mark.heavy
def test_a_container_that_is_stopped_as_it_starts_leaves_no_process(container, execute):
    for seconds in 0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6:
        assert execute(container, "sleep 30", seconds=seconds).cause == "out_of_time"

    wait_until(lambda: not alive(container._name), seconds=30)


FORKS = """
    import os, time
    for count in range(200):
        os.posix_spawn("/bin/sleep", ["sleep", "30"], {})
        print(count)
"""


def test_forks_stop_at_the_limit(sandbox, execute):
    done = execute(sandbox, python=FORKS)

    assert done.cause == "too_many_processes"
    assert max(int(line) for line in done.log.splitlines() if line.isdecimal()) < 40


def test_one_jobs_processes_do_not_count_against_another(bubblewrap, execute):
    marker, done = nap(), threading.Event()

    def hold():
        with pytest.raises(Stopped):
            execute(bubblewrap, f"for n in $(seq 26); do sleep {marker} & done; wait", check=check)

    def check():
        if done.is_set():
            raise Stopped

    other = threading.Thread(target=hold)
    other.start()
    try:
        wait_until(lambda: len(alive(marker)) == 26)
        assert execute(bubblewrap, "for n in $(seq 26); do sleep 30 & done").failure is None
    finally:
        done.set()
        other.join()


HOARDS = {
    "one process": "held = b'x' * 150_000_000",
    # In a container the kernel picks whom to kill, so the parent follows a killed child.
    "many processes": "is_parent = all(os.fork() for _ in range(3)); held = b'x' * 40_000_000;"
    " is_parent and os.kill(os.getpid(), os.WTERMSIG(os.wait()[1]))",
    "shared": "held = mmap.mmap(-1, 150_000_000); [held.write(b'x' * 10**6) for _ in range(150)]",
    "files": "[open(f'{at}/{n}', 'wb').write(b'x' * 10**7)"
    " for at in ('/tmp', '/dev/shm') for n in range(7)]",
    "no first thread": "threading.Thread(target=lambda: (time.sleep(0.2), b'x' * 150_000_000,"
    " time.sleep(20))).start(); ctypes.CDLL(None).pthread_exit(0)",
}


@pytest.mark.parametrize(
    "hoard",
    [pytest.param(name, marks=[] if "many" in name else pytest.mark.heavy) for name in HOARDS],
)
def test_memory_is_limited_however_it_is_held(sandbox, execute, hoard):
    script = f"import ctypes, mmap, os, threading, time\n{HOARDS[hoard]}\ntime.sleep(10)"

    assert execute(sandbox, python=script).cause == "out_of_memory"


@pytest.mark.heavy
def test_memory_that_forked_workers_share_counts_once(sandbox, execute):
    script = "import os, time; held = b'x' * 50_000_000; os.fork(), os.fork(); time.sleep(0.5)"

    assert execute(sandbox, python=script).failure is None


@pytest.mark.parametrize(
    "command",
    [
        "head -c 30000000 /dev/zero >large",
        "for n in 1 2 3; do head -c 4000000 /dev/zero | tee $n >/output/$n; done; sleep 30",
    ],
)
def test_the_disk_is_limited(sandbox, execute, command):
    done = execute(sandbox, command, seconds=20)

    assert done.cause == "out_of_disk"
    assert max(file.stat().st_size for file in done.bundle.iterdir()) <= 20 * MB


@pytest.mark.heavy
def test_deleted_files_count_while_they_are_open(bubblewrap, execute):
    script = """
        import tempfile, time
        files = [tempfile.TemporaryFile(dir=".", buffering=0) for _ in range(3)]
        [file.write(b"x" * 10**7) for file in files]
        time.sleep(20)
    """

    assert execute(bubblewrap, python=script).cause == "out_of_disk"


def test_calls_that_would_get_round_the_watch_fail(bubblewrap, execute):
    script = """
        import ctypes, errno, os, socket
        libc = ctypes.CDLL(None, use_errno=True)
        for call in (
            lambda: libc.memfd_create(b"a", 0),
            lambda: libc.shmget(0, 4096, 0o1600),
            lambda: libc.unshare(0x10000000),
            lambda: libc.fallocate(os.open("main.py", os.O_RDWR), 0, 0, 1),
            lambda: libc.socket(socket.AF_PACKET, socket.SOCK_RAW, 0),
        ):
            print(call(), errno.errorcode[ctypes.get_errno()])
    """

    errors = execute(bubblewrap, python=script).log.replace("-1 ", "").split()

    assert errors == ["ENOSYS", "ENOSYS", "ENOSYS", "ENOTSUP", "EAFNOSUPPORT"]


def test_a_long_log_keeps_its_ends_and_a_flood_is_stopped(sandbox, execute):
    long = execute(sandbox, "seq 100000")
    flood = execute(sandbox, "yes | head -c 50000000")

    assert long.log.startswith("1\n2\n")
    assert long.log.endswith("99999\n100000\n")
    assert len(long.log) <= long.limits.log_bytes
    assert flood.cause == "output_too_large"


@pytest.mark.parametrize(
    ("command", "cause", "status", "words"),
    [
        ("python -S -c 'import absent.part'", "missing_package", 1, "package absent"),
        ("Rscript-absent predict.R", "missing_package", 127, "program Rscript-absent"),
        ("echo Bad shape.; exit 3", "crashed", 3, "status 3: Bad shape."),
        ("kill -SEGV $$", "crashed", 139, "Segmentation fault"),
        ("echo holdout: Save it again.; exit 1", "crashed", 1, "Save it again."),
    ],
)
def test_a_crash_is_explained(sandbox, execute, command, cause, status, words):
    failure = execute(sandbox, command).failure

    assert (failure.cause, failure.exit_status) == (cause, status)
    assert words in str(failure)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("touch .hidden", "no_output"),
        ("touch a b", "several_outputs"),
        ("ln -s /input/inputs.csv a", "bad_output"),
        ("mkfifo a", "bad_output"),
        ("mkdir a", "bad_output"),
        ("touch a.png; ln -s /input/inputs.csv b.png", "several_outputs"),
        ("mkdir a; touch a/b.png; ln -s /input a/c", "bad_output"),
        ("truncate -s 3000000 a.png b.png", "output_too_large"),
        ("truncate -s 6000000 a", "output_too_large"),
    ],
)
def test_output_is_one_plain_file(bubblewrap, execute, command, cause):
    done = execute(bubblewrap, f"cd /output && {command}")

    with pytest.raises(Failure) as raised:
        find_output(done.output, done.input, done.limits)
    assert (done.failure, raised.value.cause) == (None, cause)
