"""A competition in which each file's public and private accuracy is chosen by the test."""

import secrets

ROWS = 200
IDS = [f"r{row:03}" for row in range(ROWS)]
TRUTH = [int(row * 7 % 11 < 5) for row in range(ROWS)]
# Irregular, so that no id tells which part its row is in.
PRIVATE = sorted(sorted(range(ROWS), key=lambda row: row * row * 7919 % 1009)[: ROWS // 2])
PUBLIC = [row for row in range(ROWS) if row not in PRIVATE]
LABELS = [
    {"id": IDS[row], "y": TRUTH[row], "usage": "Private" if row in PRIVATE else "Public"}
    for row in range(ROWS)
]


def answers(public, private=50):
    """Predictions that are right on so many of the 100 public and the 100 private rows."""
    wrong = {*PUBLIC[public:], *PRIVATE[private:]}
    return {IDS[row]: TRUTH[row] ^ (row in wrong) for row in range(ROWS)}


def play(test_set, public, private=50, name=None):
    spec = test_set.freeze({"right": [public, private]}, name=name)
    return test_set.submit(spec, answers(public, private))


def accuracy(scores):
    return scores and scores["accuracy"].value


class Contest:
    """The admin is its custodian. Each set that it hands out has its user's name as `.user`."""

    def __init__(self, vault, name, new_user, settings):
        self.vault, self._new_user = vault, new_user
        usual = {"competition": True, "private": "usage", "metrics": "accuracy"}
        labels = settings.pop("labels", LABELS)
        if (usual | settings)["private"] != "usage":
            labels = [{key: row[key] for key in row if key != "usage"} for row in labels]
        self.custodian = vault.seal(name, labels, id="id", target="y", **usual | settings)

    def user(self, role="submitter", prefix="user"):
        client = self._new_user(self.vault, prefix)
        self.custodian.grant(client.name, role)
        return self._seen_by(client)

    def users(self, count):
        return [self.user() for _ in range(count)]

    def team(self, size=1, prefix="team"):
        """Its name, and the set as each member has it."""
        clients = [self._new_user(self.vault) for _ in range(size)]
        team = f"{prefix}-{secrets.token_hex(4)}"
        self.vault.teams.add(team, [client.name for client in clients])
        self.custodian.grant(team, "submitter")
        return team, *map(self._seen_by, clients)

    def end(self):
        self.custodian.close()
        self.custodian.reveal()
        return self.custodian.leaderboard()

    def _seen_by(self, client):
        test_set = client.test_set(self.custodian.name)
        test_set.user, test_set.client = client.name, client
        return test_set
