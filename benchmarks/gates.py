"""How often luck decides a gate's verdict. `python benchmarks/gates.py [SCALE]` scales the runs."""

import sys
from collections.abc import Iterator

from harness import verdict

from tests.gates import simulating

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
# A metric, its task and the share of positives.
METRICS = (
    *(("roc_auc", "binary", 0.5), ("roc_auc", "binary", 0.05)),
    *(("average_precision", "binary", 0.1), ("f1", "binary", 0.1)),
    *(("log_loss", "binary", 0.5), ("rmse", "regression", 0)),
)
# The same where a class is rare, on smaller sets and slices.
RARE = (("mcc", "binary", 0.03), ("f1_macro", "binary", 0.03), ("f1_macro", "multiclass", 0.01))


def figures() -> Iterator[tuple[str, float, float]]:
    """Yield what was simulated, how often it happened, and the most that is allowed."""
    passed = (
        simulating.accuracy_passes(rows, 0.01, gained + 0.01, gained, int(100_000 * SCALE))
        for rows in (200, 400, 600, 1000, 2000, 5000)
        for gained in (0, 0.002, 0.01, 0.03)
    )
    yield "worse by the margin, passes: accuracy, the worst of 24 cases", max(passed), 3
    failed = (
        simulating.accuracy_fails_a_slice(rows, differ, differ, int(20_000 * SCALE))
        for rows in (50, 200, 1000)
        for differ in (0.01, 0.05, 0.15)
    )
    yield "equal, fails a slice of 20: accuracy, the worst of 9 cases", max(failed), 5
    rate = simulating.uneven_errors_fail_a_slice(50, int(1000 * SCALE))
    yield "equal, fails a slice of 20: mae against a baseline with uneven errors", rate, 5
    for name, task, share in METRICS + RARE:
        rows, of_slice, sets = (200, 50, 1000) if (name, task, share) in RARE else (1000, 100, 4000)
        case = name + (f", {task}, with a class of {share:.0%}" if share else "")
        rate = simulating.passes(name, task, rows, share, int(sets * SCALE))
        yield f"worse by the margin, passes: {case}", rate, 3
        rate = simulating.fails_a_slice(name, task, of_slice, share, int(400 * SCALE))
        yield f"equal, fails a slice of 20: {case}", rate, 5


if __name__ == "__main__":
    for rows in (50, 100, 200):
        found = simulating.accuracy_fails_a_slice(rows, 0.27, 0.05, 2000, slices=1)
        print(f"accuracy falls from 0.79 to 0.57 on {rows} rows, one slice of 20: {found:.0%} fail")
    wild = simulating.wild_errors_pass(1000, int(4000 * SCALE))
    print(f"worse by the margin, passes: mse where squared errors have no variance: {wild:.1%}")
    met = [verdict(what, 100 * rate, "at most", most, "%") for what, rate, most in figures()]
    sys.exit(0 if all(met) else 1)
