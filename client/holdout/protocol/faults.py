"""Why evidence does not hold. The checks are numbered as in docs/reference/formats.md."""

from enum import StrEnum, auto

from holdout.protocol.wording import printable


class Check(StrEnum):
    FORM = auto()
    SIGNATURE = auto()
    INDEX = auto()
    COMMITMENT = auto()
    SPEC_HASH = auto()
    ROOT = auto()
    COMPLETE = auto()
    CONTENTS = auto()
    ROLE = auto()
    FROZEN = auto()
    ONCE = auto()
    LOOK = auto()
    BUDGET = auto()
    STATE = auto()
    ONE_HISTORY = auto()
    REPORT = auto()

    @property
    def number(self) -> int:
        return list(Check).index(self) + 1


class Fault(Exception):
    """A check failed, at the entry with index `entry` if it is about one.

    `cause` tells apart failures of one check that call for different steps.
    """

    def __init__(
        self, check: Check, message: str, entry: int | None = None, cause: str | None = None
    ) -> None:
        super().__init__(message)
        self.check, self.message, self.entry, self.cause = check, message, entry, cause

    @property
    def members(self) -> dict[str, str | int | None]:
        """What it adds to an error's document."""
        cause = {"cause": self.cause} if self.cause else {}
        return {"check": self.check.value, "entry": self.entry, **cause}

    def __str__(self) -> str:
        where = "" if self.entry is None else f" at entry {self.entry}"
        # A file's text is a stranger's, and must not steer a terminal.
        return printable(f"check {self.check.number} ({self.check}) fails{where}: {self.message}")


class UpgradeNeeded(Exception):
    """A later Holdout's rules may differ, so what it wrote neither passes nor counts as forged."""

    code = "upgrade_needed"

    def __init__(self, what: str) -> None:
        advice = "Upgrade Holdout, and check it again."
        super().__init__(f"{what}, which this version cannot check. {advice}")
