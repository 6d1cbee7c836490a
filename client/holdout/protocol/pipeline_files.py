"""Pipeline files. JSON, YAML and TOML give the same pipeline for the same content."""

import json
import math
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from holdout.protocol.encodings import without_repeats

# YAML's aliases let a few lines stand for any number of values. About this many fit in 1 MiB.
_MAX_VALUES = 500_000


def parse_pipeline(content: bytes, file_name: str) -> dict[str, Any]:
    """Read by the suffix. Any but .json and .toml is read as YAML, of which JSON is a part.

    Raises ValueError with a message for the user.

    >>> parse_pipeline(b"rate: 1e-3\\nuntil: 2026-01-31", "run.yaml")
    {'rate': 0.001, 'until': '2026-01-31'}
    """
    parse = {".json": _json, ".toml": _toml}.get(PurePath(file_name).suffix.lower(), _yaml)
    try:
        text = content.decode(json.detect_encoding(content))
        pipeline = _as_json(parse(text), iter(range(_MAX_VALUES)))
    except UnicodeDecodeError:
        raise ValueError(f"{file_name} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError(f"{file_name} is nested too deep, or contains itself.") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {file_name}: {error}.") from None
    if not isinstance(pipeline, dict) or not text.strip():
        raise ValueError(
            f'{file_name} holds no keys and values. A pipeline is JSON such as {{"model": "knn"}}, '
            "or the same in YAML or in a .toml file."
        )
    return pipeline


def require_plan(content: dict[str, Any], file_name: str) -> None:
    """Raise ValueError, with a message for the user, unless a file's content is a plan."""
    shape = (
        "A plan has `arms`, with a pipeline under each arm's name, and may have `seeds` (a list), "
        "`name` and `note`."
    )
    if unknown := sorted(content.keys() - {"arms", "seeds", "name", "note"}):
        raise ValueError(f"{file_name} has the key {unknown[0]!r}. {shape}")
    if not (isinstance(content.get("arms"), dict) and isinstance(content.get("seeds", []), list)):
        raise ValueError(f"{file_name} is not a plan. {shape}")


def iso_text(moment: date | time) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def as_number(number: int | float) -> Any:
    """The number itself, or a tag for one that RFC 8785 cannot hold."""
    if isinstance(number, int):
        return int(number) if abs(number) < 2**53 else {"$int": str(Decimal(number))}
    return float(number) if math.isfinite(number) else {"$float": repr(float(number))}


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=without_repeats)


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    # The C parser knows only YAML 1.1, where `no` is false and 1e-3 is text.
    yaml = YAML(typ="safe", pure=True)
    yaml.composer.warn_double_anchors = False  # valid YAML, and the warning quotes the file
    try:
        return yaml.load(text)
    except (YAMLError, TypeError, LookupError, AssertionError, OverflowError) as error:
        problem = getattr(error, "problem", None) or "it is not valid YAML"
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{problem} (at line {mark.line + 1})" if mark else problem) from None


def _as_json(value: Any, budget: Iterator[int]) -> Any:
    """YAML's key 0 becomes "0", which is all that JSON and TOML can write."""
    if next(budget, None) is None:
        raise ValueError(f"it holds over {_MAX_VALUES:,} values")
    if isinstance(value, list):
        return [_as_json(item, budget) for item in value]
    if isinstance(value, dict):
        return without_repeats([(_key(k), _as_json(v, budget)) for k, v in value.items()])
    if isinstance(value, date | time):
        return iso_text(value)
    if isinstance(value, bytes | set | tuple):
        raise ValueError("JSON has no !!binary, !!set or !!pairs; write text or a list")
    return as_number(value) if type(value) in (int, float) else value


def _key(key: Any) -> str:
    if isinstance(key, date):
        return iso_text(key)
    return key if isinstance(key, str) else json.dumps(key, default=str)
