"""The names that the manual promises: Python, commands, routes, settings, codes and metrics.

python -m tests.compatibility.surface    adds to surface.json what the manual now shows
"""

import inspect
import json
import re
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
from holdout_service.tasks import catalogue
from holdout_service.testing import temporary_vault

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_name("surface.json")
FOR_PLUG_INS = ("Better", "Measured", "Sample", "Takes", "mean_of_rows", "metric")
FOR_CONTRIBUTORS = ("architecture.md", "benchmarks.md", "contributing.md")


def surface():
    """Map each public thing to its members.

    An optional member is listed twice, once with `?`. `#2` is a second positional argument.
    """
    found = {
        "settings": [f"HOLDOUT_{name.upper()}" for name in Settings.model_fields],
        "error codes": list(Code),
        "metrics": [metric.name for metric in catalogue()],
        "holdout_service.testing.temporary_vault()": _parameters(temporary_vault),
        "holdout.Vault()": _parameters(holdout.Vault.__init__),
        **_command("holdout", build([], helps_when_bare=True)),
        **_command("holdout-server", typer.main.get_command(ops.app)),
        **_routes(),
    }
    vault = holdout.Vault("http://127.0.0.1", "token")
    for part in ("users", "teams", "tokens", "uploads"):
        found |= _python(f"holdout.Vault.{part}", type(getattr(vault, part)))
    for name in holdout.__all__:
        found |= _python(f"holdout.{name}", getattr(holdout, name))
    for name in FOR_PLUG_INS:
        found |= _python(f"holdout_service.metrics.{name}", getattr(metrics, name))
    return {key: sorted(set(members)) for key, members in sorted(found.items())}


def _named(name, is_optional):
    return [name, f"{name}?"] if is_optional else [name]


def _python(name, thing):
    if not inspect.isclass(thing):
        return {f"{name}()": _parameters(thing)}
    members = {
        member
        for base in thing.__mro__
        if base.__module__.startswith("holdout")
        for member in [*vars(base), *inspect.get_annotations(base)]
        if not member.startswith("_")
    }
    methods = {
        f"{name}.{member}()": _parameters(method)
        for member in members
        if inspect.isfunction(method := getattr(thing, member, None))
    }
    return {name: members} | methods


def _parameters(function):
    members = []
    given = inspect.signature(function).parameters.values()
    for place, parameter in enumerate((each for each in given if each.name != "self"), start=1):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(typing.get_type_hints(function).get(parameter.name)):
                members += [name for key in options.__annotations__ for name in _named(key, True)]
            continue
        is_optional = parameter.default is not parameter.empty
        if parameter.kind is parameter.KEYWORD_ONLY or is_optional:
            members += _named(parameter.name, is_optional)
        if parameter.kind is not parameter.KEYWORD_ONLY:
            members += _named(f"#{place}", is_optional)
    return members


def _command(name, command):
    members, place = [], 0
    for parameter in command.params:
        if parameter.param_type_name == "option":
            words = [*parameter.opts, *parameter.secondary_opts]
        else:
            place += 1
            words = [f"#{place}"]
        members += [member for word in words for member in _named(word, not parameter.required)]
    found = {name: members}
    for word, inner in getattr(command, "commands", {}).items():
        found |= _command(f"{name} {word}", inner)
    return found


def openapi():
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(Settings(data=Path(folder), database=None))
        app.state.runtime.database.close()
    return app.openapi()


def _routes():
    document, found = openapi(), {}
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            takes = [
                name
                for parameter in operation.get("parameters", ())
                if parameter["in"] != "path"
                for name in _named(parameter["name"], not parameter.get("required"))
            ]
            takes += _fields(operation.get("requestBody", {}), schemas, "", of_request=True)
            replies = [reply for status, reply in operation["responses"].items() if status < "3"]
            found[f"{method.upper()} {path}"] = takes
            found[f"{method.upper()} {path} gives"] = _fields(replies, schemas, "")
    return found


def _fields(node, schemas, within, of_request=False):
    """List the dotted names of the fields in any part of an OpenAPI document."""
    if isinstance(node, dict) and "$ref" in node:
        node = schemas[node["$ref"].rpartition("/")[2]]
    if not isinstance(node, dict | list) or within.count(".") > 3:
        return []
    if "properties" not in node:
        inner = node.values() if isinstance(node, dict) else node
        return [name for part in inner for name in _fields(part, schemas, within, of_request)]
    names = []
    for name, schema in node["properties"].items():
        names += _named(within + name, of_request and name not in node.get("required", ()))
        names += _fields(schema, schemas, f"{within}{name}.", of_request)
    return names


def words_in_manual(root):
    """Collect the words that the user's manual sets as code, and those of its scripts."""
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    prose = "\n".join(page.read_text() for page in pages if page.name not in FOR_CONTRIBUTORS)
    code = re.findall(r"^```(?:sh|python)\n.*?^```$|`[^`\n]+`", prose, re.MULTILINE | re.DOTALL)
    code += [script.read_text() for script in root.glob("examples/**/*.py")]
    words = set(re.findall(r"-*\w[\w@-]*", " ".join(code)))
    # The manual says that a flag is a keyword in Python and a field over HTTP.
    return words | {word[2:].replace("-", "_") for word in words if word.startswith("--")}


def shown(names, words):
    """Keep the names that a manual with these words shows. It shows all routes and metrics."""

    def is_shown(name):
        parts = re.split(r"[ .]", name.rstrip("?()"))
        return all(part in words or part.startswith("#") for part in parts)

    return {
        key: [member for member in members if key == "metrics" or is_shown(member)]
        for key, members in names.items()
        if "/" in key or key in ("settings", "error codes", "metrics") or is_shown(key)
    }


def lacking(wanted, given):
    return [
        f"{key}: {member}" if member else key
        for key, members in wanted.items()
        for member in (members if key in given else [""])
        if member not in given.get(key, ())
    ]


if __name__ == "__main__":
    old, new = json.loads(RECORD.read_text()), shown(surface(), words_in_manual(ROOT))
    both = {key: sorted({*old.get(key, ()), *new.get(key, ())}) for key in sorted(old | new)}
    lines = (f"{json.dumps(key)}: {json.dumps(members)}" for key, members in both.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
