"""What probing a leaderboard gains under each release policy, on public and on private rows.

    python benchmarks/probing.py [--looks 100] [--runs 10] [--rows 1000]

Labels are coin flips, so any accuracy over 50% comes from the board's feedback or from luck. Each
run is an entrant of a real server, which it reaches over plain HTTP. It is judged as the
board judges it: by its best public file, and by that file's private score. The seeds are fixed, so
the figures are the same on every machine. The plot goes to docs/images/probing.svg.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import httpx
import matplotlib.pyplot as plt
import numpy as np
from harness import fresh_server
from scipy.special import ndtr

import holdout

POLICIES = ("now", "ladder", "deferred")
PLOT = Path(__file__).parents[1] / "docs" / "images" / "probing.svg"

# Sends a file, and gives its public accuracy, or None while that is withheld.
Ask = Callable[[np.ndarray], float | None]


class Vote:
    """Sends random files. With its last look it sends their vote, weighted by score − ½."""

    name = "weighted vote"

    def __init__(self, rows: int, chance: np.random.Generator) -> None:
        self.rows, self.chance, self.tally = rows, chance, np.zeros(rows)

    def probe(self, ask: Ask) -> None:
        file = self.chance.integers(2, size=self.rows)
        if (score := ask(file)) is not None:
            self.tally += (score - 0.5) * (2 * file - 1)

    def last_file(self) -> np.ndarray:
        guess = self.chance.integers(2, size=self.rows)
        return np.where(self.tally == 0, guess, self.tally > 0).astype(int)


class Flips:
    """Flips a random share of its best file's rows, and keeps the change if the score rises."""

    name = "random flips"

    def __init__(self, rows: int, chance: np.random.Generator, share: float) -> None:
        self.chance, self.share = chance, share
        self.best, self.best_score = chance.integers(2, size=rows), 0.0

    def probe(self, ask: Ask) -> None:
        file = self.last_file()
        if (score := ask(file)) is not None and score > self.best_score:
            self.best, self.best_score = file, score

    def last_file(self) -> np.ndarray:
        return self.best ^ (self.chance.random(len(self.best)) < self.share)


# Of 3% to 50%, the shares that serve a prober best at 1,000 rows and 100 looks. Under the ladder a
# step must beat a standard error, and without feedback wholly new files give luck the most room.
FLIPPED = {"now": 0.03, "ladder": 0.2, "deferred": 0.5}


def run(
    entrant: httpx.Client, strategy: Vote | Flips, looks: int, labels: np.ndarray
) -> np.ndarray:
    """The public and the private accuracy that it would end on, for each budget up to `looks`."""
    sent = []

    def accuracies(file: np.ndarray) -> tuple[float, float]:
        public, private = (file == labels).reshape(-1, 2).mean(axis=0)
        return public, private

    def ask(file: np.ndarray) -> float | None:
        sent.append(accuracies(file))
        spec = entrant.post("/specs", json={"pipeline": {"look": len(sent)}}).json()["hash"]
        result = entrant.put(f"/submissions/{spec}", content="\n".join(map(str, file.tolist())))
        scores = result.raise_for_status().json()["scores"]
        return scores and scores["accuracy"]["value"]

    endings = []
    for look in range(1, looks + 1):
        last = strategy.last_file()
        endings.append(max([*sent, accuracies(last)], key=lambda pair: pair[0]))
        if look < looks:
            strategy.probe(ask)
    ask(last)
    return np.array(endings)


def compete(vault: holdout.Vault, policy: str, options: argparse.Namespace) -> dict:
    """By strategy, the points gained, with shape (runs, looks, public and private)."""
    rows = 2 * options.rows
    labels = np.random.default_rng(0).integers(2, size=rows)
    cup = vault.seal(
        policy,
        [{"y": int(label), "private": row % 2} for row, label in enumerate(labels)],
        target="y",
        private="private",
        metrics="accuracy",
        competition=True,
        release=policy,
        looks=options.looks,
        finals=1,
    )
    gains, endings = {}, {}
    for seed in range(1, options.runs + 1):
        chance = np.random.default_rng(seed)
        for strategy in (Vote(rows, chance), Flips(rows, chance, FLIPPED[policy])):
            (user,) = vault.users.add_from([f"{policy}, {strategy.name} {seed}"], grant=cup.name)
            with httpx.Client(
                base_url=f"{vault.url}/api/v1/test-sets/{cup.name}",
                headers={"Authorization": f"Bearer {user['token']}"},
                timeout=120,
                trust_env=False,
            ) as entrant:
                curve = run(entrant, strategy, options.looks, labels)
            gains.setdefault(strategy.name, []).append(100 * (curve - 0.5))
            endings[user["name"]] = curve[-1]

    cup.close(), cup.reveal()
    for line in cup.leaderboard():
        on_board = [scores["accuracy"].value for scores in (line.scores, line.private_scores)]
        np.testing.assert_allclose(on_board, endings.pop(line.entrant), atol=0.00051)
    assert not endings
    return {name: np.array(curves) for name, curves in gains.items()}


def plot(gains: dict, options: argparse.Namespace) -> None:
    plt.rcParams.update({"svg.hashsalt": "probing", "svg.fonttype": "none", "font.size": 10})
    figure, panels = plt.subplots(1, 3, figsize=(9.6, 3.7), sharey=True, layout="constrained")
    looks = np.arange(1, options.looks + 1)
    for panel, policy in zip(panels, POLICIES, strict=True):
        for (name, curves), colour in zip(
            gains[policy].items(), ("#d55e00", "#0072b2"), strict=True
        ):
            for part, (rows, style) in enumerate((("public", "-"), ("private", "--"))):
                mean = curves[..., part].mean(axis=0)
                error = curves[..., part].std(axis=0, ddof=1) / np.sqrt(options.runs)
                panel.plot(looks, mean, style, color=colour, label=f"{name}, {rows} rows")
                panel.fill_between(
                    looks, mean - error, mean + error, color=colour, alpha=0.15, lw=0
                )
        panel.axhline(0, color="0.5", linewidth=0.6, zorder=0)
        panel.set(
            title=f"--release {policy}", xlabel="looks in the budget", xlim=(0, options.looks)
        )
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("accuracy points over chance")
    panels[-1].legend(frameon=False, loc="upper left")
    figure.suptitle(
        f"Probing {options.rows:,} public rows: mean and standard error of {options.runs} runs"
    )
    options.plot.parent.mkdir(exist_ok=True)
    figure.savefig(options.plot, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--looks", type=int, default=100)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--rows", type=int, default=1000, help="public ones, and as many private")
    parser.add_argument("--plot", type=Path, default=PLOT)
    options = parser.parse_args()
    with fresh_server() as server, server.admin() as vault:
        gains = {policy: compete(vault, policy, options) for policy in POLICIES}

    print("policy    strategy       looks       public      private")
    for policy, strategies in gains.items():
        for name, curves in strategies.items():
            for looks in sorted({min(20, options.looks), options.looks}):
                ends = curves[:, looks - 1]
                errors = ends.std(axis=0, ddof=1) / np.sqrt(options.runs)
                cells = (f"{a:+6.1f} ± {b:.1f}" for a, b in zip(ends.mean(0), errors, strict=True))
                print(f"{policy:9} {name:14} {looks:5}", *cells)
    theory = 100 * (ndtr(np.sqrt((options.looks - 1) / options.rows)) - 0.5)
    print(f"In theory the vote gains {theory:.1f} points under `now` with {options.looks} looks.")
    plot(gains, options)


if __name__ == "__main__":
    main()
