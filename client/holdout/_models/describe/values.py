"""Any value as JSON. What JSON lacks is tagged with a key that starts with `$`."""

import json
import logging
import math
import operator
import re
import types
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from pathlib import PurePath
from typing import Any
from uuid import UUID

from holdout._client.errors import InvalidPipeline
from holdout._models.describe import code
from holdout._models.describe.digests import describe_data, digest
from holdout._models.describe.objects import advice_for, distribution_of, outline_of, parameters_of
from holdout._models.libraries import is_a
from holdout._models.uploads.arrays import is_array
from holdout._models.uploads.columns import is_frame
from holdout.protocol.pipeline_files import as_number, iso_text
from holdout.protocol.wording import clipped

_MAX_DEPTH = 64
_MAX_LISTED_ARRAY = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
_DESCRIBED_BY_REPR = (complex, range, slice, operator.itemgetter, operator.attrgetter)


@dataclass(frozen=True)
class Context:
    """Where a value stands in the pipeline, and the rules that hold there."""

    path: str = ""
    parents: tuple[int, ...] = ()
    in_object: bool = False
    """Inside an object, 1.0 and 1 differ (as in `max_features`), though JSON has one number."""
    in_global: bool = False
    """Inside a function's global, such as a lock, what cannot be described gives its class."""
    reached: list[Any] | None = field(default=None, compare=False)
    """While one's own code is being digested: current function and class met so far."""

    def at(self, key: object) -> "Context":
        step = f".{key}" if isinstance(key, str) else f"[{key!r}]"
        return replace(self, path=(self.path + step).removeprefix("."))


def describe_value(value: Any, context: Context) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | int | float) and not isinstance(value, Enum):
        return _scalar(value, context)
    if id(value) in context.parents:
        return _refuse(value, context, "it contains itself. Break the cycle.")
    if len(context.parents) >= _MAX_DEPTH:
        return _refuse(value, context, f"it is nested over {_MAX_DEPTH} deep. Flatten it.")
    return _compound(value, replace(context, parents=(*context.parents, id(value))))


def _scalar(value: str | int | float, context: Context) -> Any:
    if isinstance(value, str):
        if _SURROGATE.search(value):
            return _refuse(value, context, "it is not valid Unicode. Decode it with its encoding.")
        return str.__str__(value)
    if isinstance(value, float) and context.in_object and value.is_integer():
        return {"$float": repr(float(value))}
    return as_number(value)


def _compound(value: Any, context: Context) -> Any:
    if isinstance(value, Enum):
        name = f"{code.name_of(type(value))}.{value.name}"
        return {"$enum": name, "value": describe_value(value.value, context)}
    if (parameters := parameters_of(value, any_own=context.reached is not None)) is not None:
        return _object(value, parameters, context)
    if isinstance(value, Mapping):
        return _mapping(value, context)
    if isinstance(value, Set):
        return {"$set": sorted((describe_value(item, context) for item in value), key=_sort_key)}
    if (leaf := _leaf(value)) is not None:
        return leaf
    if isinstance(value, Sequence):
        return [describe_value(item, context.at(index)) for index, item in enumerate(value)]
    if is_frame(value):
        return _data(value, context)
    if not isinstance(value, type) and (is_array(value) or hasattr(value, "to_list")):
        return _array(value, context)
    if distribution := distribution_of(value):
        return _mapping(distribution, replace(context, in_object=False))
    return _callable(value, replace(context, in_object=True))


def _mapping(mapping: Mapping[Any, Any], context: Context) -> dict[str, Any]:
    pairs = [
        [describe_value(key, context), describe_value(item, context.at(key))]
        for key, item in mapping.items()
    ]
    if all(isinstance(key, str) for key, _ in pairs) and len(dict(pairs)) == len(pairs):
        return dict(pairs)
    return {"$dict": sorted(pairs, key=_sort_key)}


def _leaf(value: Any) -> Any:
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, date | time):
        return iso_text(value)
    if isinstance(value, bytes | bytearray):
        return {"$bytes": digest([value])}
    if isinstance(value, re.Pattern):
        return {"$regex": str(value.pattern), "flags": value.flags}
    if isinstance(value, timedelta):
        return {"$seconds": value.total_seconds()}
    if isinstance(value, Decimal | Fraction | UUID):
        return {f"${type(value).__name__.lower()}": str(value)}
    if isinstance(value, _DESCRIBED_BY_REPR):
        return {"$python": repr(value)}
    if isinstance(value, types.ModuleType):
        return {"$module": value.__name__}
    if isinstance(value, logging.Logger):
        return {"$class": "logging.Logger"}
    if is_a(value, "numpy", "dtype", "datetime64", "timedelta64"):
        return str(value)
    if is_a(value, "torch", "dtype", "device") or is_a(value, "pandas.api.typing", "NAType"):
        return str(value)
    return None


def _array(array: Any, context: Context) -> Any:
    if is_a(array, "numpy", "floating"):
        return _scalar(float(array), context)
    shape = getattr(array, "shape", None)
    to_list = getattr(array, "tolist", None) or getattr(array, "to_list", None)
    if to_list and shape is not None and math.prod(shape) <= _MAX_LISTED_ARRAY:
        # A Series is looked up by its index, unless that only counts the rows.
        if is_a(array, "pandas", "Series") and not is_a(array.index, "pandas", "RangeIndex"):
            return describe_value(list(array.items()), context)
        return describe_value(to_list(), context)
    return _data(array, context)


def _data(data: Any, context: Context) -> dict[str, Any]:
    try:
        return {"$data": describe_data(data)}
    except InvalidPipeline as error:
        return _refuse(data, context, str(error))


def _object(value: Any, parameters: Mapping[str, Any], context: Context) -> dict[str, Any]:
    context = replace(context, in_object=True)
    return _definition("$class", type(value), context) | _mapping(parameters, context)


def _callable(value: Any, context: Context) -> Any:
    if isinstance(value, type):
        return _definition("$type", value, context)
    if isinstance(value, partial):
        parts = {"$partial": value.func, "args": value.args, "keywords": value.keywords}
        return _mapping(parts, context)
    if (owner := code.owner_of(value)) is not None:
        return _mapping({"$method": value.__name__, "of": owner}, context)
    if not code.is_function(value):
        return _refuse(value, context, advice_for(value))
    if value.__name__ == "<lambda>" and context.reached is None:
        return _refuse(value, context, "a lambda has no name. Define it with def.")
    return _definition("$function", code.unwrapped(value), context)


def _definition(tag: str, definition: Any, context: Context) -> dict[str, Any]:
    """Describe a library's function or class by name, and the user's with a digest of its code."""
    name = code.name_of(definition)
    if not code.has_content(definition):
        return {tag: name}
    if context.reached is not None:
        if definition not in context.reached:
            context.reached.append(definition)
        return {tag: _reference(definition, context.reached)}

    # The list grows as it is walked. Each definition is read once, so recursion is no cycle.
    reached = [definition]
    contents = []
    for current in reached:
        content = code.content_of(current)
        inside = Context(
            f"{context.path}<{code.name_of(current)}>", in_object=True, reached=reached
        )
        bound = _mapping(content.bound, replace(inside, in_global=current is not definition))
        used = _mapping(content.used, replace(inside, in_global=True))
        contents.append([_reference(current, reached), content.source, bound, used])
    return {
        tag: name,
        "$source": digest(text.encode() for text in sorted(map(_sort_key, contents))),
    }


def _reference(definition: Any, reached: list[Any]) -> str:
    """Return a definition's name with a number, since closures from one factory share a name."""
    name = code.name_of(definition)
    namesakes = [other for other in reached if code.name_of(other) == name]
    return f"{name}#{namesakes.index(definition)}"


def _refuse(value: Any, context: Context, reason: str) -> dict[str, Any]:
    """Raise InvalidPipeline, or inside a function's global return the value's class."""
    if context.in_global:
        return {"$class": code.name_of(type(value)), **outline_of(value)}
    path = clipped(context.path, 200)
    raise InvalidPipeline(f"Cannot describe {path or 'the pipeline'}: {reason}")


def _sort_key(described: Any) -> str:
    return json.dumps(described, sort_keys=True)
