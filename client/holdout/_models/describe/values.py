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
_TOLD_BY_REPR = (complex, range, slice, operator.itemgetter, operator.attrgetter)


@dataclass(frozen=True)
class Place:
    """Where a value stands in the pipeline, and the rules that hold there."""

    path: str = ""
    parents: tuple[int, ...] = ()
    in_object: bool = False
    """An object's 1.0 is not its 1, though in JSON they are the same number."""
    in_global: bool = False
    """Nobody chose to freeze the client or lock that a function uses, so its class will do."""
    reached: list[Any] | None = field(default=None, compare=False)
    """While one's own code is being digested: each function and class met so far."""

    def at(self, key: object) -> "Place":
        step = f".{key}" if isinstance(key, str) else f"[{key!r}]"
        return replace(self, path=(self.path + step).removeprefix("."))


def describe_value(value: Any, place: Place) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | int | float) and not isinstance(value, Enum):
        return _scalar(value, place)
    if id(value) in place.parents:
        return _refuse(value, place, "it contains itself. Break the cycle.")
    if len(place.parents) >= _MAX_DEPTH:
        return _refuse(value, place, f"it is nested over {_MAX_DEPTH} deep. Flatten it.")
    return _compound(value, replace(place, parents=(*place.parents, id(value))))


def _scalar(value: str | int | float, place: Place) -> Any:
    if isinstance(value, str):
        if _SURROGATE.search(value):
            return _refuse(value, place, "it is not valid Unicode. Decode it with its encoding.")
        return str.__str__(value)
    if isinstance(value, float) and place.in_object and value.is_integer():
        return {"$float": repr(float(value))}
    return as_number(value)


def _compound(value: Any, place: Place) -> Any:
    if isinstance(value, Enum):
        name = f"{code.name_of(type(value))}.{value.name}"
        return {"$enum": name, "value": describe_value(value.value, place)}
    if (parameters := parameters_of(value, any_own=place.reached is not None)) is not None:
        return _object(value, parameters, place)
    if isinstance(value, Mapping):
        return _mapping(value, place)
    if isinstance(value, Set):
        return {"$set": sorted((describe_value(item, place) for item in value), key=_sort_key)}
    if (leaf := _leaf(value)) is not None:
        return leaf
    if isinstance(value, Sequence):
        return [describe_value(item, place.at(index)) for index, item in enumerate(value)]
    if is_frame(value):
        return _data(value, place)
    if not isinstance(value, type) and (is_array(value) or hasattr(value, "to_list")):
        return _array(value, place)
    if distribution := distribution_of(value):
        return _mapping(distribution, replace(place, in_object=False))
    return _callable(value, replace(place, in_object=True))


def _mapping(mapping: Mapping[Any, Any], place: Place) -> dict[str, Any]:
    pairs = [
        [describe_value(key, place), describe_value(item, place.at(key))]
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
    if isinstance(value, _TOLD_BY_REPR):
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


def _array(array: Any, place: Place) -> Any:
    if is_a(array, "numpy", "floating"):
        return _scalar(float(array), place)
    shape = getattr(array, "shape", None)
    to_list = getattr(array, "tolist", None) or getattr(array, "to_list", None)
    if to_list and shape is not None and math.prod(shape) <= _MAX_LISTED_ARRAY:
        # A Series is looked up by its index, unless that only counts the rows.
        if is_a(array, "pandas", "Series") and not is_a(array.index, "pandas", "RangeIndex"):
            return describe_value(list(array.items()), place)
        return describe_value(to_list(), place)
    return _data(array, place)


def _data(data: Any, place: Place) -> dict[str, Any]:
    try:
        return {"$data": describe_data(data)}
    except InvalidPipeline as error:
        return _refuse(data, place, str(error))


def _object(value: Any, parameters: Mapping[str, Any], place: Place) -> dict[str, Any]:
    place = replace(place, in_object=True)
    return _definition("$class", type(value), place) | _mapping(parameters, place)


def _callable(value: Any, place: Place) -> Any:
    if isinstance(value, type):
        return _definition("$type", value, place)
    if isinstance(value, partial):
        parts = {"$partial": value.func, "args": value.args, "keywords": value.keywords}
        return _mapping(parts, place)
    if (owner := code.owner_of(value)) is not None:
        return _mapping({"$method": value.__name__, "of": owner}, place)
    if not code.is_function(value):
        return _refuse(value, place, advice_for(value))
    if value.__name__ == "<lambda>" and place.reached is None:
        return _refuse(value, place, "a lambda has no name. Define it with def.")
    return _definition("$function", code.unwrapped(value), place)


def _definition(tag: str, definition: Any, place: Place) -> dict[str, Any]:
    """A library's function or class by its name; one's own with a digest of all that it uses."""
    name = code.name_of(definition)
    if not code.has_content(definition):
        return {tag: name}
    if place.reached is not None:
        if definition not in place.reached:
            place.reached.append(definition)
        return {tag: _reference(definition, place.reached)}

    # The list grows as it is walked. Each definition is read once, so recursion is no cycle.
    reached = [definition]
    contents = []
    for each in reached:
        content = code.content_of(each)
        inside = Place(f"{place.path}<{code.name_of(each)}>", in_object=True, reached=reached)
        bound = _mapping(content.bound, replace(inside, in_global=each is not definition))
        used = _mapping(content.used, replace(inside, in_global=True))
        contents.append([_reference(each, reached), content.source, bound, used])
    return {
        tag: name,
        "$source": digest(text.encode() for text in sorted(map(_sort_key, contents))),
    }


def _reference(definition: Any, reached: list[Any]) -> str:
    """Closures from one factory share a name, and are told apart by number."""
    name = code.name_of(definition)
    namesakes = [other for other in reached if code.name_of(other) == name]
    return f"{name}#{namesakes.index(definition)}"


def _refuse(value: Any, place: Place, reason: str) -> dict[str, Any]:
    if place.in_global:
        return {"$class": code.name_of(type(value)), **outline_of(value)}
    path = clipped(place.path, 200)
    raise InvalidPipeline(f"Cannot describe {path or 'the pipeline'}: {reason}")


def _sort_key(described: Any) -> str:
    return json.dumps(described, sort_keys=True)
