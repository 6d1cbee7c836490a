"""Telling a function's settings from its working state, among the outer variables that it changes.

A cache or a counter must stay out of the hash, or each call would make a new spec. Whatever else
the function reads must stay in, or two models would share one.
"""

import ast
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import FunctionType
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef

_MUTATORS = {"add", "append", "clear", "extend", "pop", "setdefault", "update"}
_CONTAINERS = {"Counter", "OrderedDict", "defaultdict", "deque", "dict", "list", "set"}
_WHOLE = object()  # in place of a key that is not a constant


@dataclass
class _Use:
    """The keys of one variable that some code changes, and those that it reads otherwise."""

    changed: set[Any] = field(default_factory=set)
    read: set[Any] = field(default_factory=set)


def without_state(
    variables: dict[str, Any], function: FunctionType, tree: Function
) -> dict[str, Any]:
    """Return a function's globals or its closure, without the caches, logs and counters."""
    kept = {}
    for name, value in variables.items():
        use = _use_of(name, tree)
        if not use.changed:
            kept[name] = value
        elif use.read and not _starts_empty(name, function):
            counters = set() if _WHOLE in use.read else use.changed - use.read - {_WHOLE}
            if counters and isinstance(value, Mapping):
                value = {key: item for key, item in value.items() if key not in counters}
            kept[name] = value
    return kept


def _use_of(name: str, tree: ast.AST) -> _Use:
    use = _Use()

    def visit(node: ast.AST) -> None:
        if keys := _keys_changed(node, name):
            use.changed.update(keys)  # In `count = count + 1`, nothing else depends on the count.
            return
        match node:
            case ast.Subscript(ast.Name(base), ast.Constant(key)) if base == name:
                use.read.add(key)
            case ast.Call(ast.Attribute(ast.Name(base), "get"), [ast.Constant(key), *rest]) if (
                base == name
            ):
                use.read.add(key)
                for argument in rest:
                    visit(argument)
            case ast.Global(names) | ast.Nonlocal(names) if name in names:
                use.changed.add(_WHOLE)
            case ast.Name(base) if base == name:
                use.read.add(_WHOLE)
            case _:
                for child in ast.iter_child_nodes(node):
                    visit(child)

    visit(tree)
    return use


def _keys_changed(node: ast.AST, name: str) -> list[Any]:
    """Return the keys of the variable that a statement changes, if that is all that it does."""
    match node:
        case ast.Assign(targets):
            keys = [_key(target, name) for target in targets]
            return [] if None in keys else keys
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return [] if (key := _key(target, name)) is None else [key]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(base), method))):
            return [_WHOLE] if base == name and method in _MUTATORS else []
        case ast.Subscript(ctx=ast.Store()) | ast.Name(ctx=ast.Store()):
            return [] if (key := _key(node, name)) is None else [key]
    return []


def _key(target: ast.AST, name: str) -> Any:
    match target:
        case ast.Subscript(ast.Name(base), ast.Constant(key)) if base == name and key is not None:
            return key
        case ast.Subscript(ast.Name(base)) | ast.Name(base) if base == name:
            return _WHOLE
    return None


def _starts_empty(name: str, function: FunctionType) -> bool:
    """Whether the script makes the variable empty, and leaves it to its users to fill."""
    module = _parse("".join(linecache.getlines(function.__code__.co_filename)))
    if name in function.__code__.co_freevars:
        line = function.__code__.co_firstlineno
        enclosing = [
            node
            for node in ast.walk(module)
            if isinstance(node, Function)
            and node.lineno < line <= (node.end_lineno or 0)
            and _is_local(name, node)
        ]
        if not enclosing or name in _arguments(enclosing[-1]):
            return False
        scopes: list[ast.AST] = [enclosing[-1]]
    else:
        scopes = [module, *map(_parse, function.__globals__.get("_ih", ()))]  # IPython's cells
        main = getattr(sys.modules.get("__main__"), "__file__", None) or ""
        if _is_set_by_importer(name, _parse("".join(linecache.getlines(main)))):
            return False
    values = [value for scope in scopes for value in _values_given(name, scope)]
    return bool(values) and all(map(_is_empty, values))


def _values_given(name: str, scope: ast.AST) -> Iterator[ast.expr | None]:
    """Yield what is assigned to a variable in a scope, and None for any other change."""
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                # A function that reads what it stores is one more user. Any other is a setter.
                if not _is_local(name, node) and not _use_of(name, node).read:
                    yield from _values_given(name, node)
            case ast.Assign([ast.Name(base)], value) | ast.AnnAssign(ast.Name(base), _, value) if (
                base == name
            ):
                yield value
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "clear"))):
                pass
            case _ if _keys_changed(node, name):
                yield None
            case _:
                yield from _values_given(name, node)


def _is_set_by_importer(name: str, script: ast.AST) -> bool:
    """Whether the script changes a module's variable, as in `helpers.TABLE[key] = ...`."""
    for node in ast.walk(script):
        match node:
            case ast.Attribute(_, attribute, ast.Store()) | ast.Subscript(
                ast.Attribute(_, attribute), _, ast.Store()
            ) if attribute == name:
                return True
            case ast.Call(ast.Attribute(ast.Attribute(_, attribute), method)):
                if attribute == name and method in _MUTATORS - {"clear"}:
                    return True
    return False


def _is_empty(value: ast.expr | None) -> bool:
    match value:
        case ast.Constant(constant):
            return not constant
        case ast.Dict(_, items) | ast.List(items) | ast.Tuple(items):
            return all(map(_is_empty, items))
        case ast.Call(maker, [] | [ast.Name("int" | "float" | "list" | "set" | "dict")], keywords):
            is_container = ast.unparse(maker).rpartition(".")[2] in _CONTAINERS
            return is_container and all(keyword.arg == "maxlen" for keyword in keywords)
    return False


def _is_local(name: str, function: Function) -> bool:
    nodes = list(_own_nodes(function))
    if any(isinstance(node, ast.Global | ast.Nonlocal) and name in node.names for node in nodes):
        return False
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return name in _arguments(function) or name in stored


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Function):
            yield from _own_nodes(child)


def _arguments(function: Function) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


@lru_cache(maxsize=256)
def _parse(source: str) -> ast.Module:
    with suppress(SyntaxError, ValueError):  # A notebook's history keeps its failed cells.
        return ast.parse(source)
    return ast.Module([], [])
