"""Pipeline files. JSON, YAML and TOML give the same pipeline for the same content."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from holdout._describe.values import iso_text
from holdout._errors import InvalidPipeline

# YAML's aliases let a few lines stand for any number of values. About this many fit in 1 MiB.
_MAX_VALUES = 500_000


def parse_pipeline_file(file: str | os.PathLike[str]) -> dict[str, Any]:
    """Read by the suffix. Any but .json and .toml is read as YAML, of which JSON is a part."""
    path = Path(file).expanduser()
    parse = {".json": _json, ".toml": _toml}.get(path.suffix.lower(), _yaml)
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
        pipeline = _with_text_keys(parse(text), iter(range(_MAX_VALUES)))
    except OSError as error:
        raise InvalidPipeline(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidPipeline(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InvalidPipeline(f"{path.name} is nested too deep, or contains itself.") from None
    except ValueError as error:
        raise InvalidPipeline(f"Cannot read {path.name}: {error}.") from None
    if not isinstance(pipeline, dict) or not text.strip():
        raise InvalidPipeline(
            f'{path.name} holds no keys and values. A pipeline is JSON such as {{"model": "knn"}}, '
            "or the same in YAML or in a .toml file."
        )
    return pipeline


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # The C parser knows only YAML 1.1, where `no` is false and 1e-3 is text.
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, TypeError, KeyError) as error:
        problem = getattr(error, "problem", None) or "it is not valid YAML"
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{problem} (at line {mark.line + 1})" if mark else problem) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"found duplicate key {key!r}")
    return dict(pairs)


def _with_text_keys(value: Any, budget: Iterator[int]) -> Any:
    """YAML's key 0 becomes "0", which is all that JSON and TOML can write."""
    if next(budget, None) is None:
        raise ValueError(f"it holds over {_MAX_VALUES:,} values")
    if isinstance(value, list):
        return [_with_text_keys(item, budget) for item in value]
    if isinstance(value, dict):
        return _without_repeats([(_key(k), _with_text_keys(v, budget)) for k, v in value.items()])
    return value


def _key(key: Any) -> str:
    if isinstance(key, date):
        return iso_text(key)
    return key if isinstance(key, str) else json.dumps(key, default=str)
