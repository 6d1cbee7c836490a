"""Whatever a user chose or typed enters a report through here, so a blind one can leave it out."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from holdout.protocol.actions import BASELINES, EVERYONE
from holdout.protocol.wording import clipped
from holdout_service.accounts.names import fold_name

_LONGEST_TEXT = 400
_WORD = re.compile(r"[^\W\d_]+")
_SETTING = re.compile(r"[a-z][a-z0-9_]{0,39}(@\d+)?|[A-Z]")
# Their keys are paths and the names of data sets.
_KEYED_BY_NAME = ("files", "training_data")

# The keys of a pipeline that a report shows first, in this order.
KNOWN_KEYS = (
    *("model", "params", "preprocessing", "feature_selection", "prompt", "stopping_rule"),
    *("threshold", "fit", "refit", "seed", "training_data", "files", "supersedes"),
    "leaked_transform",
)
# Even a set called model-accuracy makes no secret of these.
_USUAL = (*KNOWN_KEYS, "accuracy", "roc_auc", "log_loss", "exact_match")


class Names:
    """Gives everything as it was typed."""

    is_blind = False

    def who(self, name: str | None) -> str:
        return name or "the vault"

    def of(self, kind: str, name: str) -> str:
        """Return what to call a test set, a spec, a column, a plan or an arm."""
        return name

    def text(self, text: str | None) -> str | None:
        return text and clipped(text.strip(), _LONGEST_TEXT)

    def setting(self, name: str) -> str:
        """Return what to call a metric, or a key of a pipeline."""
        return name

    def pipeline(self, text: str) -> Any:
        return json.loads(text)


class Pseudonyms(Names):
    """Numbers the names as they first appear.

    No search of free text finds a nickname, a lab or a home folder, so all of it is left out.
    """

    is_blind = True

    def __init__(self, teams: Collection[str], known: Iterable[str]) -> None:
        self._teams = teams
        words = {word for name in known for word in _WORD.findall(fold_name(name))}
        self._words = {word for word in words if len(word) > 1}
        self._long_words = [word for word in self._words if len(word) >= 4]
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._is_neutral = dict.fromkeys(_USUAL, True)

    def who(self, name: str | None) -> str:
        if name in (None, EVERYONE, BASELINES):
            return super().who(name)
        return self.of("Team" if name in self._teams else "Person", str(name))

    def of(self, kind: str, name: str) -> str:
        numbers = self._numbers[kind]
        return f"{kind} {numbers.setdefault(name, len(numbers) + 1)}"

    def text(self, text: str | None) -> None:
        return None

    def setting(self, name: str) -> str:
        """Keep a plain one, such as `max_depth`, unless it holds a part of a known name."""
        if name not in self._is_neutral:
            self._is_neutral[name] = (
                _SETTING.fullmatch(name) is not None
                and self._words.isdisjoint(_WORD.findall(name.lower()))
                and not any(word in name for word in self._long_words)
            )
        return name if self._is_neutral[name] else self.of("key", name)

    def pipeline(self, text: str) -> Any:
        return self._masked(json.loads(text), has_plain_keys=True)

    def _masked(self, value: Any, *, has_plain_keys: bool) -> Any:
        if isinstance(value, str):
            return self.of("text", value)
        if isinstance(value, list):
            return [self._masked(item, has_plain_keys=has_plain_keys) for item in value]
        if isinstance(value, dict):
            return {
                self.setting(key) if has_plain_keys else self.of("key", key): self._masked(
                    inner, has_plain_keys=has_plain_keys and key not in _KEYED_BY_NAME
                )
                for key, inner in value.items()
            }
        return value
