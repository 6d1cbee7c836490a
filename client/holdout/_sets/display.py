"""A test set in a notebook."""

from holdout._html import card, facts
from holdout._sets.base import SetBase


class Display(SetBase):
    def _repr_html_(self) -> str:
        """As of the last `refresh`: showing a set asks nothing of the vault, and logs nothing."""
        info = self.info
        kind = "competition" if info["competition"] else "shared test set"
        left = info["looks_left"]
        details = [
            ("task", self.task),
            ("metrics", ", ".join(self.metrics)),
            ("classes", ", ".join(self.classes or ())),
            ("positive class", info["positive"]),
            ("inputs", ", ".join(info["columns"]["inputs"] or ())),
            ("looks", info["looks"] if left is None else f"{left} of {info['looks']} left"),
            ("release", info["release"]),
            ("your roles", ", ".join(info["roles"])),
        ]
        subtitle = f"{kind} · {self.rows:,} rows · {info['state']}"
        return card(self.name, subtitle, facts(details), notes=self.notes)
