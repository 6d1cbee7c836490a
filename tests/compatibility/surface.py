"""All that a program can rely on by name: Python, the commands, the routes and the settings.

python -m tests.compatibility.surface       adds what is new to surface.json
"""

import inspect
import json
import tempfile
import typing
from pathlib import Path

import typer

import holdout
from holdout.cli.app import build
from holdout.protocol.codes import Code
from holdout_service import metrics, ops
from holdout_service.app import create_app
from holdout_service.settings import Settings
from holdout_service.testing import temporary_vault

RECORD = Path(__file__).with_name("surface.json")
FOR_PLUG_INS = ("Better", "Measured", "Sample", "Takes", "Task", "mean_of_rows", "metric")


def surface():
    """Each public thing with its members. A member that is optional is there twice, once with ?."""
    found = {
        "settings": [f"HOLDOUT_{name.upper()}" for name in Settings.model_fields],
        "error codes": list(Code),
        "metrics": [it.name for it in metrics.catalogue()],
        **_python("holdout_service.testing.temporary_vault", temporary_vault, set()),
        **_command("holdout", build([], helps_when_bare=True)),
        **_command("holdout-server", typer.main.get_command(ops.app)),
        **_routes(),
    }
    seen = set()
    for name in holdout.__all__:
        found |= _python(f"holdout.{name}", getattr(holdout, name), seen)
    for name in FOR_PLUG_INS:
        found |= _python(f"holdout_service.metrics.{name}", getattr(metrics, name), seen)
    return {key: sorted(set(members)) for key, members in sorted(found.items())}


def _named(name, is_optional):
    return [name, f"{name}?"] if is_optional else [name]


def _python(name, thing, seen):
    if not inspect.isclass(thing):
        return {f"{name}()": _parameters(thing)}
    seen.add(thing)
    hints = typing.get_type_hints(thing)
    ours = [it for it in thing.__mro__ if it.__module__.startswith("holdout")]
    members = {it for base in ours for it in [*vars(base), *hints] if not it.startswith("_")}
    found, reached = {name: members}, [hints[it] for it in members & hints.keys()]
    for member in members:
        if inspect.isfunction(method := getattr(thing, member, None)):
            found[f"{name}.{member}()"] = _parameters(method)
            reached.append(typing.get_type_hints(method).get("return"))
        elif isinstance(method, property):
            reached.append(typing.get_type_hints(method.fget).get("return"))
    if thing is holdout.Vault:
        found[f"{name}()"] = _parameters(thing.__init__)
        parts = vars(holdout.Vault("http://127.0.0.1", "token"))
        members |= {it for it in parts if not it.startswith("_")}
        reached += [type(part) for it, part in parts.items() if not it.startswith("_")]
    # What a public method returns is public too, exported or not.
    for kind in _classes_in(reached):
        if kind not in seen and kind.__name__ not in holdout.__all__ and "service" not in name:
            found |= _python(f"a {kind.__name__}", kind, seen)
    return found


def _classes_in(hints):
    for hint in hints:
        if inspect.isclass(hint) and hint.__module__.startswith("holdout."):
            yield hint
        yield from _classes_in(typing.get_args(hint))


def _parameters(function):
    members, hints = [], typing.get_type_hints(function)
    for place, it in enumerate(inspect.signature(function).parameters.values()):
        if it.kind is it.VAR_KEYWORD:
            for options in typing.get_args(hints.get(it.name)):
                members += [name for key in options.__annotations__ for name in _named(key, True)]
        elif it.name != "self":
            members += _named(it.name, it.default is not it.empty)
            members += [f"{place}:{it.name}"] * (it.kind is not it.KEYWORD_ONLY)
    return members


def _command(name, command):
    options = [it for it in command.params if it.param_type_name == "option"]
    arguments = [it for it in command.params if it not in options]
    flags = [(flag, it) for it in options for flag in (*it.opts, *it.secondary_opts)]
    places = [(f"#{place}", it) for place, it in enumerate(arguments, start=1)]
    found = {name: [it for word, of in flags + places for it in _named(word, not of.required)]}
    for word, inner in getattr(command, "commands", {}).items():
        found |= _command(f"{name} {word}", inner)
    return found


def _routes():
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Settings(data=Path(folder), database=None))
        app.state.runtime.database.close()
    document, found = app.openapi(), {}
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            takes = [
                name
                for it in operation.get("parameters", ())
                for name in _named(it["name"], not it.get("required"))
            ]
            takes += _fields(operation.get("requestBody", {}), schemas, "", of_request=True)
            replies = [it for status, it in operation["responses"].items() if status < "3"]
            found[f"{method.upper()} {path}"] = takes
            found[f"{method.upper()} {path} gives"] = _fields(replies, schemas, "")
    return found


def _fields(node, schemas, within, of_request=False):
    """The dotted names of the fields in any part of an OpenAPI document."""
    if isinstance(node, dict) and "$ref" in node:
        node = schemas[node["$ref"].rpartition("/")[2]]
    if not isinstance(node, dict | list) or within.count(".") > 3:
        return []
    if "properties" not in node:
        inner = node.values() if isinstance(node, dict) else node
        return [it for part in inner for it in _fields(part, schemas, within, of_request)]
    names = []
    for name, schema in node["properties"].items():
        names += _named(within + name, of_request and name not in node.get("required", ()))
        names += _fields(schema, schemas, f"{within}{name}.", of_request)
    return names


def lacking(wanted, given):
    return [
        f"{key}: {member}" if member else key
        for key, members in wanted.items()
        for member in (members if key in given else [""])
        if member not in given.get(key, ())
    ]


if __name__ == "__main__":
    old, new = json.loads(RECORD.read_text()) if RECORD.exists() else {}, surface()
    both = {key: sorted({*old.get(key, ()), *new.get(key, ())}) for key in sorted(old | new)}
    lines = (f"{json.dumps(key)}: {json.dumps(members)}" for key, members in both.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
