"""What the benchmarks share: a real server, paired timing, and the verdict on a target."""

import operator
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.servers import Server, running_server


@contextmanager
def fresh_server(database: str | None = None, workers: int = 1, **env: str) -> Iterator[Server]:
    """`holdout-server run` in a process of its own, on an empty vault, with no rate limit."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_server(
            Path(folder), database, workers=workers, env={"HOLDOUT_RATE_LIMIT": "0", **env}
        ) as server,
    ):
        yield server


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def paired(
    first: Callable[[], object], second: Callable[[], object], runs: int = 5
) -> tuple[float, float, float]:
    """The median seconds of each, and the median of first / second. They take turns."""
    pairs = [(seconds(first), seconds(second)) for _ in range(runs)]
    firsts, others = zip(*pairs, strict=True)
    ratio = statistics.median(a / b for a, b in pairs)
    return statistics.median(firsts), statistics.median(others), ratio


def peak_megabytes(pid: int) -> float:
    """A process's peak resident memory, on Linux."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def verdict(what: str, figure: float, relation: str, target: float, unit: str = "×") -> bool:
    """Print a figure beside its target. `relation` is "at least" or "at most"."""
    is_met = {"at least": operator.ge, "at most": operator.le}[relation](figure, target)
    outcome = "met" if is_met else "MISSED"
    print(f"{what}: {figure:,.2f}{unit} (target {relation} {target:,g}{unit}: {outcome})")
    return is_met
