"""What happened on a test set: its specs, scores and log."""

from collections.abc import Iterator
from datetime import datetime

from holdout._client.boards import Leaderboard
from holdout._client.replies import Json
from holdout._client.requests import given
from holdout._client.results import Comparison
from holdout._client.sets.base import SetBase
from holdout._client.specs import Spec, SpecLike, entrant_of, reference_to


class History(SetBase):
    def specs(self, *, entrant: str | None = None) -> list[Spec]:
        """Every spec that the caller may read, scored or not, in the order of freezing."""
        return list(map(Spec._parse, self._connection.items(self._path("specs"), entrant=entrant)))

    def spec(self, spec: SpecLike, *, entrant: str | None = None) -> Spec:
        """One spec, with its pipeline and its result. `entrant` is for a competition's host."""
        query = {"entrant": entrant or entrant_of(spec)}
        return Spec._parse(self._send("GET", "specs", reference_to(spec), query=query))

    def leaderboard(self) -> Leaderboard:
        """The released scores, best first: a line per spec or, in a competition, per entrant."""
        return Leaderboard._parse(self._connection.pages(self._path("leaderboard")))

    def compare(self, a: SpecLike, b: SpecLike) -> Comparison:
        """`a` minus `b`, paired by row. It is free, for as many pairs as there are looks."""
        pair = given(
            a=reference_to(a), b=reference_to(b), a_entrant=entrant_of(a), b_entrant=entrant_of(b)
        )
        return Comparison._parse(self._send("POST", "comparisons", body=pair))

    def log(
        self,
        *,
        actor: str | None = None,
        entrant: str | None = None,
        action: str | None = None,
        outcome: str | None = None,
        spec: SpecLike | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> Iterator[Json]:
        """The log's entries, oldest first, fetched a page at a time."""
        return self._connection.items(
            self._path("log"),
            actor=actor,
            entrant=entrant,
            action=action,
            outcome=outcome,
            spec=None if spec is None else reference_to(spec),
            since=since,
            until=until,
        )
