"""Describing functions and classes: a library's by name, and the user's own by their source."""

import ast
import csv
import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from holdout._models.describe.variables import Function, without_state
from holdout._models.libraries import is_a
from holdout.protocol.credentials import credential_path


class Content(NamedTuple):
    """What decides a definition's behaviour."""

    source: Any
    bound: dict[str, Any]
    """A function's defaults and closure, or a class's methods."""
    used: dict[str, Any]
    """The globals that a function reads, or a class's bases and constants."""


def is_function(value: Any) -> bool:
    return callable(value) and (hasattr(value, "__qualname__") or is_a(value, "numpy", "ufunc"))


def owner_of(method: Any) -> Any:
    """Return the object that a method is bound to, or None."""
    owner = getattr(method, "__self__", None) if inspect.isroutine(method) else None
    return None if isinstance(owner, ModuleType) else owner


def is_own(definition: Any) -> bool:
    """Whether a function or class comes from outside Python and its installed packages."""
    if isinstance(definition, FunctionType):
        # functools.wraps overwrites __module__, so ask where the code really ran.
        return is_own_module(definition.__globals__)
    if not isinstance(definition, type):
        return False
    module = sys.modules.get(definition.__module__)
    if module is None:
        return bool(_methods(definition))
    return is_own_module(vars(module))


def unwrapped(function: Any) -> Any:
    """Return the user's function inside a library's decorators, such as functools.cache."""
    inner = inspect.unwrap(function, stop=is_own)
    return inner if is_own(inner) else function


def name_of(definition: Any) -> str:
    """Return a name that stays when a library moves a private module or a script is imported."""
    name: str = getattr(definition, "__qualname__", None) or definition.__name__
    if is_own(definition):
        return name.rpartition("<locals>.")[2]
    if is_a(definition, "numpy", "ufunc"):
        # Only some versions of numpy and scipy tell a ufunc's module.
        return f"numpy.{name}" if vars(sys.modules["numpy"]).get(name) is definition else name
    package, *modules = (getattr(definition, "__module__", None) or "builtins").split(".")
    public = takewhile(lambda module: not module.startswith("_"), modules)
    return ".".join([package, *public, name]).removeprefix("builtins.")


def has_content(definition: Any) -> bool:
    """Whether a definition's code is hashed, and not only its name."""
    if isinstance(definition, type):
        # A class of fields alone is told by its instances' values.
        is_record = is_dataclass(definition) or hasattr(definition, "model_fields")
        own = [cls for cls in definition.__mro__ if is_own(cls)]
        return definition in own and (not is_record or any(map(_methods, own)))
    is_closure = isinstance(definition, FunctionType) and "<locals>" in definition.__qualname__
    return is_closure or is_own(definition)


def content_of(definition: Any) -> Content:
    if isinstance(definition, type):
        # A notebook keeps the source of each method, but not of the class around them.
        methods = _methods(definition)
        constants = {
            name: value
            for name, value in vars(definition).items()
            if name not in methods and not _is_machinery(name, value)
        }
        return Content(None, methods, {"bases": definition.__bases__, **constants})

    code = definition.__code__
    closure = {}
    for name, cell in zip(code.co_freevars, definition.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not assigned yet.
            closure[name] = cell.cell_contents
    source: Any = None
    used = {}
    if is_own(definition):
        source, used = _bytecode(code), _globals(definition)
        if tree := syntax_tree(code):
            source = ast.unparse(tree)
            closure = without_state(closure, definition, tree)
            used = without_state(used, definition, tree) | _imported(definition, tree)
    bound = {"defaults": definition.__defaults__, "keywords": definition.__kwdefaults__}
    return Content(source, bound | {f"closure.{k}": value for k, value in closure.items()}, used)


def _methods(cls: type) -> dict[str, Any]:
    """Return the methods written in a class's body, without generated ones."""
    found = {}
    for name, member in vars(cls).items():
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, cached_property):
            member = member.func
        elif isinstance(member, staticmethod | classmethod):
            member = member.__func__
        if is_function(member) and not isinstance(member, type):
            member = unwrapped(member)
            if is_own(member) and not _is_generated(name, member):
                found[name] = member
    return found


def _is_generated(name: str, method: FunctionType) -> bool:
    # Dataclasses and named tuples compile theirs from text; Python 3.14 adds one for annotations.
    origin = method.__code__.co_qualname
    return origin.startswith(("__create_fn__", "<lambda>")) or name.startswith("__annotate")


def _is_machinery(name: str, value: Any) -> bool:
    return name.startswith(("__", "_abc_", "_sklearn_")) or hasattr(type(value), "__get__")


def syntax_tree(code: CodeType) -> Function | None:
    """Return a function without comments, docstrings and layout, or None without its source."""
    try:
        source = inspect.getsource(code)
        # Dedenting would alter the text of multi-line strings.
        module = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, SyntaxError):
        return None
    functions = [node for node in ast.walk(module) if isinstance(node, Function)]
    if not functions or functions[0].name != code.co_name:
        return None
    for function in functions:
        if ast.get_docstring(function) is not None:
            del function.body[0]
    return functions[0]


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else _constant(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, code.co_varnames, constants]


def _constant(constant: Any) -> str:
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _globals(function: FunctionType) -> dict[str, Any]:
    """Return the globals that a function names, following `helpers.clean` into own modules."""
    found: dict[str, Any] = {}
    for code in code_objects(function.__code__):
        name = ""
        for step in dis.get_instructions(code):
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                name = step.argval
                found[name] = function.__globals__[name]
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and _is_own_attribute(
                found.get(name), step.argval
            ):
                owner, name = found[name], f"{name}.{step.argval}"
                found[name] = getattr(owner, step.argval)
            elif step.opname != "EXTENDED_ARG":
                name = ""
    return _without_dunders_and_secrets(found)


def _imported(function: FunctionType, tree: Function) -> dict[str, Any]:
    """Return what a function takes from the user's modules by imports inside its body."""
    found: dict[str, Any] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if module := own_module(alias.name, function):
                    found[alias.asname or alias.name] = module
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            if module := own_module(parent, function):
                for alias in node.names:
                    inner = own_module(f"{module.__name__}.{alias.name}", function)
                    found[alias.asname or alias.name] = getattr(module, alias.name, inner)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and _is_own_attribute(
            found.get(ast.unparse(node.value)), node.attr
        ):
            found[ast.unparse(node)] = getattr(found[ast.unparse(node.value)], node.attr)
    return _without_dunders_and_secrets(found)


def own_module(name: str, function: FunctionType) -> ModuleType | None:
    """Import a module if it is the user's own, so that the first call does not change the hash."""
    with suppress(ImportError, ValueError):  # The function itself may allow for its absence.
        name = resolve_name(name, function.__globals__.get("__package__"))
        package = name.partition(".")[0]
        if package in sys.modules:
            is_own_package = is_own_module(vars(sys.modules[package]))
        else:
            spec = find_spec(package)
            file = spec and spec.has_location and spec.origin
            is_own_package = bool(file) and _is_own_file(str(file), package)
        if is_own_package:
            return import_module(name)
    return None


def _without_dunders_and_secrets(found: dict[str, Any]) -> dict[str, Any]:
    # Neither a new key nor another checkout is an edit.
    return {
        name: value
        for name, value in found.items()
        if not name.startswith("__")
        and not (isinstance(value, str) and credential_path({name: value}))
    }


def _is_own_attribute(module: Any, attribute: str) -> bool:
    return (
        isinstance(module, ModuleType) and is_own_module(vars(module)) and attribute in vars(module)
    )


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def is_own_module(namespace: dict[str, Any]) -> bool:
    """Whether a module is the user's, and not part of Python or of an installed package."""
    name, file = namespace.get("__name__") or "", namespace.get("__file__")
    if name == "__main__":
        return True
    if file is None:
        return name.partition(".")[0] not in sys.stdlib_module_names
    return _is_own_file(file, name)


@lru_cache(maxsize=4096)
def _is_own_file(file: str, module: str) -> bool:
    if module.partition(".")[0] == "holdout":  # In a checkout too, or an upgrade would be an edit.
        return False
    path = Path(file)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return False
    if path.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    # `pip install --target` fills any folder, and one's own files may lie in it too.
    depth = module.count(".") + (path.stem == "__init__")
    if depth >= len(path.parents):
        return True
    root = path.parents[depth]
    return path.relative_to(root).as_posix() not in _installed_files(root)


@lru_cache(maxsize=64)
def _installed_files(folder: Path) -> frozenset[str]:
    records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(row[0] for text in records for row in csv.reader(text.splitlines()) if row)
