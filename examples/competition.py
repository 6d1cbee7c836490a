"""A two-week competition of 40 teams on handwritten digits, played in a throwaway vault.

It ends by working out the final board again from the labels and the files, without the vault.
Needs the `server` and `sklearn` extras.
"""

import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score
from sklearn.naive_bayes import MultinomialNB

import holdout
from holdout_service.testing import temporary_vault

TEAMS, DAYS, FINALS = 40, 14, 2
START = datetime(2031, 3, 3, 9, tzinfo=UTC)

draw = random.Random(0)
digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
train, test = digits[:897], digits[897:].assign(id=[f"image-{n}" for n in range(900)])
test["usage"] = draw.sample(["Public"] * 300 + ["Private"] * 600, 900)
PIXELS = [column for column in digits if column != "target"]


@dataclass
class Team:
    name: str
    members: list[holdout.TestSet] = field(default_factory=list)
    inputs: pd.DataFrame | None = None
    files: dict[str, pd.DataFrame] = field(default_factory=dict)  # by spec, in order of sending
    picks: list[str] = field(default_factory=list)

    def try_a_model(self) -> holdout.Result:
        """One of its members fits a model on some of the pixels, and sends its predictions."""
        cup = draw.choice(self.members)
        pixels = sorted(draw.sample(PIXELS, draw.randint(20, 50)))
        if self.inputs is None:
            self.inputs = cup.inputs().to_pandas()
        model = MultinomialNB().fit(train[pixels].to_numpy(), train["target"])
        predicted = model.predict(self.inputs[pixels].to_numpy())
        file = pd.DataFrame({"id": self.inputs["id"], "target": predicted})
        result = cup.submit(cup.freeze({"model": "naive Bayes", "pixels": pixels}), file)
        self.files[result.spec] = file
        return result


def play() -> tuple[holdout.Leaderboard, list[Team]]:
    now = START - timedelta(days=1)
    with temporary_vault(clock=lambda: now) as vault:
        cup = vault.seal(
            "digits-cup",
            test[["id", "target", "usage"]],
            inputs=test[["id", *PIXELS]],
            id="id",
            target="target",
            task="multiclass",
            metrics=["accuracy"],
            competition=True,
            private="usage",
            looks_per_day=2,
            opens_at="3 March 2031",
            closes_at="16 March 2031",
            finals=FINALS,
            description="# Digits cup\n\nRead the digit in an 8 × 8 image.",
        )
        teams = {f"team-{n:02}": Team(f"team-{n:02}") for n in range(1, TEAMS + 1)}
        sign_ups = [
            {"user": f"{team}-{member}", "team": team}
            for team in teams
            for member in "ab"[: draw.randint(1, 2)]
        ]
        for person in vault.users.add_from(sign_ups, grant=cup.name):
            member = holdout.Vault(vault.url, person["token"])
            teams[person["team"]].members.append(member.test_set(cup.name))
        print(f"{len(sign_ups)} people in {TEAMS} teams, each with {cup.info['looks']} looks")
        cup.submit(cup.freeze({"model": "always 3"}, name="always 3"), dict.fromkeys(test.id, 3))

        days = {name: draw.sample(range(DAYS), draw.randint(1, 3)) for name in teams}
        for day in range(DAYS):
            now = START + timedelta(days=day)
            for team in teams.values():
                if day in days[team.name]:
                    team.try_a_model()

        for team in draw.sample(list(teams.values()), TEAMS // 4):
            team.picks = draw.sample(list(team.files), 1)
            team.members[0].pick(*team.picks)
        try:
            for _ in range(3):
                teams["team-01"].try_a_model()
        except holdout.BudgetSpent as refusal:
            print(f"team-01, in a last rush: {refusal}")
        cup.disqualify("team-13", reason="looked up the test images")

        now = START + timedelta(days=DAYS)
        cup.reveal()
        return cup.leaderboard(), [team for team in teams.values() if team.name != "team-13"]


def work_out(teams: list[Team]) -> dict[str, tuple[int, float, int]]:
    """Each team's rank, private accuracy and move, by the rules alone."""

    def accuracy(file: pd.DataFrame, usage: str) -> float:
        rows = test[test["usage"] == usage].merge(file, on="id", suffixes=("", "_sent"))
        return round(accuracy_score(rows["target"], rows["target_sent"]), 3)

    public, private = {}, {}
    for team in teams:
        scores = {spec: accuracy(file, "Public") for spec, file in team.files.items()}
        finals = team.picks or sorted(scores, key=scores.get, reverse=True)[:FINALS]
        public[team.name] = max(scores.values())
        private[team.name] = max(accuracy(team.files[spec], "Private") for spec in finals)

    def rank(scores: dict[str, float], team: str) -> int:
        return 1 + sum(other > scores[team] for other in scores.values())

    return {
        team: (rank(private, team), score, rank(public, team) - rank(private, team))
        for team, score in private.items()
    }


if __name__ == "__main__":
    board, qualified = play()
    print(board)
    ranked = {
        line.entrant: (line.rank, line.private_scores["accuracy"].value, line.move)
        for line in board
        if line.rank
    }
    if ranked != work_out(qualified):
        raise SystemExit("The board differs from the one worked out here.")
    print(f"All {len(ranked)} ranks, scores and moves equal those worked out here.")
