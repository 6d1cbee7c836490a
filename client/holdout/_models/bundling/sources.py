"""The user's functions as source text, which another version of Python can compile."""

import __future__

import ast
import dis
import linecache
import platform
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from holdout._client.errors import InvalidPipeline
from holdout._models.describe.code import code_objects, is_own_module, own_module, syntax_tree

_FUNCTION = "_holdout_function"


def reduce_code(code: CodeType) -> tuple[Any, ...]:
    """Return a code object as pickle's recipe, without its file, its place or its comments."""
    if tree := syntax_tree(code):
        tree.decorator_list = []
        flags = code.co_flags & __future__.annotations.compiler_flag
        arguments = (ast.unparse(tree), code.co_qualname, code.co_freevars, flags)
        if _outline(compiled(*arguments)) == _outline(code):
            return compiled, arguments
    anonymous = code.replace(co_filename="<model>", co_firstlineno=1)
    _, fields = cloudpickle.Pickler.dispatch_table[CodeType](anonymous)
    return from_bytecode, (code.co_qualname, sys.version_info[:2], fields)


def compiled(source: str, qualname: str, free: tuple[str, ...], flags: int) -> CodeType:
    """Compile one function, inside a class and a function that stand for those around it."""
    filename = f"<source of {qualname}>"
    linecache.cache[filename] = (len(source), None, f"{source}\n".splitlines(True), filename)
    function: Any = ast.parse(source).body[0]
    name, function.name = function.name, _FUNCTION  # Its own name may be a global or a free one.
    *owners, _ = qualname.replace(".<locals>", "()").split(".")
    owner = next((part for part in reversed(owners) if part.isidentifier()), "_")
    declaration = "pass" if owner in free else f"global {owner}"
    module: Any = ast.parse(f"def _({', '.join(free)}):\n {declaration}\n class {owner}: pass")
    module.body[0].body[1].body = [function]
    whole = compile(module, filename, "exec", flags, dont_inherit=True)
    code = next(code for code in code_objects(whole) if code.co_name == _FUNCTION)
    return code.replace(co_name=name, co_qualname=qualname)


def from_bytecode(qualname: str, python: tuple[int, int], fields: tuple[Any, ...]) -> CodeType:
    if python != sys.version_info[:2]:
        raise InvalidPipeline(
            f"{qualname} has no source, so it was sent as bytecode of Python {python[0]}."
            f"{python[1]}, and the runner has {platform.python_version()}. Write it with def in a "
            "file or a notebook, or use the runner's version of Python."
        )
    return CodeType(*fields)


def _outline(code: CodeType) -> tuple[Any, ...]:
    """Return what shows that a source is this code's. Its layout changes the bytecode itself."""
    names = {name for inner in code_objects(code) for name in inner.co_names + inner.co_varnames}
    constants = {
        step.argval
        for inner in code_objects(code)
        for step in dis.get_instructions(inner)
        if step.opcode in dis.hasconst and isinstance(step.argval, int | float)
    }
    return code.co_freevars, names, constants


def imported_own_modules(function: FunctionType) -> Iterator[ModuleType]:
    """Yield the user's modules that a function imports in its body, each after its packages."""
    for code in code_objects(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, step in zip(steps, steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            if module := own_module("." * level.argval + step.argval, function):
                parts = module.__name__.split(".")
                yield from (sys.modules[".".join(parts[: n + 1])] for n in range(len(parts)))


def is_own_module_object(value: object) -> bool:
    return isinstance(value, ModuleType) and is_own_module(vars(value))
