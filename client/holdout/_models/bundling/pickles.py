"""Pickles that are the same for the same model, in any process, and hold the user's own code.

An ordinary pickle depends on which equal strings are one object, on the order of sets, on clocks
and addresses that a fit has kept, and on the place of the script. Here those are taken out.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import IO, Any, TypeVar

import cloudpickle

from holdout._client.errors import InvalidPipeline
from holdout._models.bundling.sources import imported_own_modules, is_own_module_object, reduce_code
from holdout._models.describe.code import code_objects, is_own
from holdout._models.libraries import is_a
from holdout.protocol.credentials import credential_path

Inspector = Callable[[Any, Any], None]

_CONTAINERS = (list, tuple, dict, set, frozenset, CellType)
# Timings, an address, and what Python notes on a class. No prediction needs them.
_VOLATILE = {"cv_results_", "refit_time_", "_stop_words_id", "__slotnames__", "__firstlineno__"}


def dump(value: Any, path: Path, inspect: Inspector | None = None) -> dict[str, str]:
    """Pickle a value, and return the versions of the libraries that it names.

    `inspect` is called with each object in it, and the nearest one around that is no container.
    """
    with path.open("wb") as file, ExitStack() as stack:
        pickler = _Pickler(file, inspect, stack)
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise InvalidPipeline(
                f"The model cannot be sent to a runner ({error}). Make that object inside the "
                "function that uses it, or put a script in a folder and use run().",
                cause="not_picklable",
            ) from error
    found = {name: getattr(sys.modules.get(name), "__version__", "") for name in pickler.libraries}
    return {name: str(version) for name, version in sorted(found.items()) if version}


@dataclass(frozen=True)
class Call:
    """A call that is made as the pickle is loaded."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class _Pickler(pickle._Pickler):  # Only the one in Python lets every type be overridden.
    dispatch_table = cloudpickle.Pickler.dispatch_table

    def __init__(self, file: IO[bytes], inspect: Inspector | None, stack: ExitStack) -> None:
        super().__init__(file, protocol=4)
        self.libraries: set[str] = set()
        self._by_value = cloudpickle.Pickler(file)
        self._inspect, self._stack = inspect, stack
        self._first: dict[Any, Any] = {}
        self._holder: Any = None

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        holder = self._holder
        if type(obj) is str:
            obj = self._first.setdefault(obj, obj)
        elif is_a(obj, "numpy", "dtype"):
            obj = self._first.setdefault((obj, obj.char, obj.isalignedstruct), obj)
        elif self._inspect:
            self._inspect(obj, holder)
            self._holder = holder if isinstance(obj, _CONTAINERS) else obj
        super().save(obj, save_persistent_id)  # type: ignore[misc]
        self._holder = holder

    def memoize(self, obj: Any) -> None:
        if type(obj) is not tuple:
            super().memoize(obj)  # type: ignore[misc]

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in (str, bytes, int, float, tuple, list, dict):
            return NotImplemented
        if kind in (set, frozenset):
            return kind, (sorted(obj, key=repr),)
        if kind is CodeType:
            return reduce_code(obj)
        if isinstance(obj, type | FunctionType):
            return self._definition(obj)
        if is_own_module_object(obj):  # Each function fills in what it takes from there.
            return ModuleType, (obj.__name__,)
        if kind is TypeVar:
            return TypeVar, (obj.__name__,)
        if is_a(obj, "numpy", "ndarray") and obj.dtype.names:
            return _without_padding(obj).__reduce__()
        if is_a(obj, "sklearn.base", "BaseEstimator"):
            return _without_volatile_state(obj)
        return NotImplemented

    def _definition(self, definition: Any) -> Any:
        module = sys.modules.get(definition.__module__)
        if not is_own(definition):
            self.libraries.add(str(definition.__module__).partition(".")[0])
        elif module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._stack.callback(cloudpickle.unregister_pickle_by_value, module)
        recipe = self._by_value.reducer_override(definition)
        if recipe is NotImplemented or len(recipe) < 3:  # by its name
            return recipe

        make, arguments, (attributes, slots), *rest = recipe
        if isinstance(definition, type):
            arguments = (*arguments[:-2], None, None)  # without cloudpickle's random id
            attributes = {k: v for k, v in attributes.items() if k not in _VOLATILE}
        else:
            for name in ("__file__", "__path__"):
                arguments[1].pop(name, None)
            _require_no_credential(definition, slots["__globals__"])
            # cloudpickle loads this list for its effects alone.
            modules = sorted(slots["_cloudpickle_submodules"], key=lambda module: module.__name__)
            modules += _taken_from_own_modules(definition, slots["__globals__"])
            slots |= {"_cloudpickle_submodules": modules, "__annotations__": {}, "__doc__": None}
        return make, arguments, (attributes, slots), *rest


def _taken_from_own_modules(function: FunctionType, used: dict[str, Any]) -> Iterator[Call]:
    """Yield the calls that give the user's modules what a function takes from them.

    Their files are not sent: importing one could read data, and would undo the script's changes.
    """
    imported = list(imported_own_modules(function))
    yield from (Call(make_importable, (module,)) for module in imported)
    names = sorted({name for code in code_objects(function.__code__) for name in code.co_names})
    modules = list(dict.fromkeys([*imported, *filter(is_own_module_object, used.values())]))
    for module in modules:  # The list grows as it is walked.
        taken = {n: vars(module)[n] for n in names if n in vars(module) and n[:2] != "__"}
        _require_no_credential(function, taken)
        for name, value in taken.items():
            yield Call(setattr, (module, name, value))
            if is_own_module_object(value) and value not in modules:
                modules.append(value)


def make_importable(module: ModuleType) -> None:
    sys.modules.setdefault(module.__name__, module)


def _require_no_credential(function: FunctionType, used: dict[str, Any]) -> None:
    if name := credential_path({k: v for k, v in used.items() if isinstance(v, str)}):
        raise InvalidPipeline(
            f"{function.__qualname__} reads {name}, which looks like a credential, and others can "
            "read a bundle. A job has no network, so take it out, or rename it if it is no secret.",
            cause="credential",
        )


def _without_volatile_state(estimator: Any) -> Any:
    recipe = list(estimator.__reduce_ex__(4))
    if len(recipe) > 2 and isinstance(recipe[2], dict):
        recipe[2] = {name: value for name, value in recipe[2].items() if name not in _VOLATILE}
        if is_a(estimator, "sklearn.pipeline", "Pipeline"):
            recipe[2]["memory"] = None  # a folder of this machine
    return tuple(recipe)


def _without_padding(records: Any) -> Any:
    """Return a structured array, such as a tree's nodes, with zeros between its fields."""
    import numpy as np

    clean = np.zeros(records.shape, records.dtype)
    for name in records.dtype.names:
        clean[name] = records[name]
    return clean
