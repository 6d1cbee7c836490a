"""A set of 400 rows, of which 2 may leak, and specs with as large a leak as a test asks for."""

from dataclasses import dataclass

import pytest

import holdout

IDS = [f"r{row * 37 % 1009}" for row in range(1000)]
LABELS = {key: row * 7 % 11 % 2 for row, key in enumerate(IDS[:400])}


def heavy_but(quick, names):
    """As parameters, of which only the `quick` ones run by default."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.heavy) for name in names]


def training_file(leaked):
    """600 honest rows, and then so many test rows."""
    return "\n".join(["id", *IDS[400:], *IDS[:leaked]]).encode()


def predictions(wrong):
    return {key: label ^ (row < wrong) for row, (key, label) in enumerate(LABELS.items())}


@dataclass
class Exam:
    test_set: holdout.TestSet

    @classmethod
    def seal(cls, vault, name, **settings):
        return cls(vault.seal(name, LABELS, metrics="accuracy", **settings))

    def freeze(self, name, leaked=None):
        spec = self.test_set.freeze({"model": name}, name=name)
        if leaked is not None:
            self.test_set.leaks(training_file(leaked), spec=spec)
        return spec

    def score(self, name, wrong, leaked=None, **options):
        return self.test_set.submit(self.freeze(name, leaked), predictions(wrong), **options)

    def find_later(self, name, leaked):
        self.test_set.leaks(training_file(leaked), spec=name)

    def ranks(self):
        return [(line.name, line.rank) for line in self.test_set.leaderboard()]
