"""Write the manual's reference tables from the code: python docs/generate.py

In any page, what stands between `<!-- generated: NAME -->` and `<!-- end -->` is replaced by what
the function of that name returns. To change a table, change the help text, docstring or field
that it comes from.
"""

import inspect
import re
import typing
from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import httpx
import typer
from pydantic import ByteSize

import holdout
from holdout._runner import __main__ as runner
from holdout.cli.app import build
from holdout.protocol.codes import Code
from holdout_service import ops
from holdout_service.settings import Settings
from holdout_service.testing import temporary_vault

DOCS = Path(__file__).parent
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

# What the manual shows is promised to stay. The page itself tells of `raw`.
UNLISTED = {"raw", "document", "get_params", "get_n_splits"}
# The page says that these take the suffixes that it lists for f1.
LIKE_F1 = re.compile(r"(f2|precision|recall|jaccard)_(macro|micro|weighted|samples)")


def table(header: str, rows: Iterable[Iterable[object]]) -> str:
    names = header.split("|")
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |\n" for row in [names, *cells]]
    return "".join([lines[0], "|---" * len(names) + "|\n", *lines[1:]])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def summary(text: str | None) -> str:
    return " ".join((text or "").split("\n\n")[0].split())


@cache
def served() -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return a running vault's metrics and its OpenAPI document."""
    with temporary_vault() as vault:
        return vault.metrics(), httpx.get(f"{vault.url}/openapi.json", trust_env=False).json()


# The commands


@cache
def client() -> Any:
    return build([])


def flags(command: Any) -> dict[str, Any]:
    options = (each for each in command.params if each.param_type_name == "option")
    return {each.opts[0]: each for each in options if each.opts != ["--json"] and not each.hidden}


def usage(flag: Any) -> str:
    return f"{flag.opts[0]} {flag.metavar or ''}".strip()


def reading_flags() -> set[str]:
    return set(flags(client().commands["seal"])) & set(flags(client().commands["submit"]))


def command_rows(name: str, command: Any) -> list[list[str]]:
    if hasattr(command, "commands"):
        inner = command.commands.items()
        return [row for word, each in inner for row in command_rows(f"{name} {word}", each)]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [name, *(each.metavar or each.name.upper() for each in arguments)]
    words += [usage(flag) for flag in flags(command).values() if flag.required]
    optional = [word for word, flag in flags(command).items() if not flag.required]
    if name in ("seal", "split"):
        options = "[below](#options-of-seal-and-split)"
    else:
        options = code(word for word in optional if word not in reading_flags())
    return [[f"`{' '.join(words).strip()}`", summary(command.help), options]]


def commands() -> str:
    panels: dict[str, list[list[str]]] = {}
    for name, command in client().commands.items():
        panels.setdefault(command.rich_help_panel, []).extend(command_rows(name, command))
    return "\n".join(table(f"{panel}||options", rows) for panel, rows in panels.items())


def server_commands() -> str:
    return table("command||options", command_rows("", typer.main.get_command(ops.app)))


def runner_options() -> str:
    rows = (
        [f"`{usage(flag)}`", code(filter(None, [flag.envvar])), flag.help]
        for flag in flags(typer.main.get_command(runner.app)).values()
    )
    return table("option|variable|", rows)


def sealing_options() -> str:
    seal, split = (flags(client().commands[name]) for name in ("seal", "split"))
    sections = {
        "both": [seal[word] for word in seal if word in split and word not in reading_flags()],
        "only `seal`": [flag for word, flag in seal.items() if word not in split],
        "only `split`": [flag for word, flag in split.items() if word not in seal],
    }
    return "\n".join(
        table(f"{title}|", ([f"`{usage(flag)}`", flag.help] for flag in listed))
        for title, listed in sections.items()
    )


# Python


def parameters(function: Any) -> list[str]:
    positional, keywords = [], []
    for name, parameter in inspect.signature(function).parameters.items():
        shown = name if parameter.default is parameter.empty else f"{name}="
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = typing.get_args(typing.get_type_hints(function)[name])
            own = [key for key in options.__annotations__ if key not in reading_keywords()]
            keywords += ["**options"] if len(own) > 15 else [f"{key}=" for key in own]
        elif parameter.kind is parameter.VAR_POSITIONAL:
            positional.append(f"*{name}")
        elif parameter.kind is parameter.KEYWORD_ONLY:
            keywords.append(shown)
        elif name != "self":
            positional.append(shown)
    needs_star = keywords and not any(name[0] == "*" for name in [*positional, keywords[0]])
    return [*positional, *(["*"] if needs_star else []), *keywords]


def reading_keywords() -> set[str]:
    return {flag[2:].replace("-", "_") for flag in reading_flags()}


def call_row(name: str, member: Any) -> list[str]:
    call = f"{name}({', '.join(parameters(member))})" if inspect.isfunction(member) else name
    return [f"`{call}`", summary(inspect.getdoc(member))]


def members(kind: type) -> list[str]:
    """List a class's fields as they are declared, and then its properties and methods."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("holdout")]
    names = [name for base in ours for name in inspect.get_annotations(base)]
    names += sorted(name for base in ours for name in vars(base))
    return [name for name in dict.fromkeys(names) if name[0] != "_" and name not in UNLISTED]


def call_rows(kind: type, prefix: str = "") -> list[list[str]]:
    found = [(name, getattr(kind, name, None)) for name in sorted(members(kind))]
    return [
        call_row(prefix + name, member)
        for name, member in found
        if inspect.isfunction(member) or isinstance(member, property)
    ]


def exported() -> dict[str, Any]:
    return {name: getattr(holdout, name) for name in holdout.__all__}


def python_calls() -> str:
    vault = holdout.Vault("http://127.0.0.1", "token")
    of_vault = call_rows(holdout.Vault)
    for part in ("users", "teams", "tokens", "uploads"):
        of_vault += call_rows(type(getattr(vault, part)), f"{part}.")
    functions = [call_row(*item) for item in exported().items() if inspect.isfunction(item[1])]
    sections = {"Vault": of_vault, "TestSet": call_rows(holdout.TestSet), "holdout": functions}
    return "\n".join(table(f"on `{name}`|", rows) for name, rows in sections.items())


def python_results() -> str:
    rows = []
    for name, kind in exported().items():
        is_result = inspect.isclass(kind) and not issubclass(kind, Exception)
        if is_result and kind not in (holdout.Vault, holdout.TestSet):
            names = [
                f"{member}()" if inspect.isfunction(getattr(kind, member, None)) else member
                for member in members(kind)
            ]
            rows.append([f"`{name}`", summary(kind.__doc__), code(names)])
    return table("class||has", rows)


def python_errors() -> str:
    base = holdout.HoldoutError
    rows = [
        [f"`{name}`", summary(kind.__doc__), code(sorted({*members(kind)} - {*members(base)}))]
        for name, kind in exported().items()
        if inspect.isclass(kind) and base in kind.__mro__[1:]
    ]
    return table("error||also has", rows)


# The server


def setting_rows(is_listed: Callable[[str], bool]) -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        if is_listed(name):
            default = "" if field.default in (None, ()) else f"`{field.default}`"
            if "_bytes" in name:
                default += f" ({ByteSize(field.default).human_readable(separator=' ')})"
            rows.append([f"`HOLDOUT_{name.upper()}`", default, field.description or ""])
    return table("variable|default|", rows)


def settings() -> str:
    return setting_rows(lambda name: not name.startswith(("max_", "oidc_")))


def limits() -> str:
    return setting_rows(lambda name: name.startswith("max_"))


def oidc_settings() -> str:
    return setting_rows(lambda name: name.startswith("oidc_"))


def metrics() -> str:
    by_tasks: dict[str, list[list[str]]] = {}
    for metric in served()[0]:
        if not LIKE_F1.fullmatch(metric["name"]):
            name = f"`{metric['name']}`{' ↓' if metric['better'] == 'lower' else ''}"
            row = [name, metric["takes"], metric["description"]]
            by_tasks.setdefault(", ".join(metric["tasks"]), []).append(row)
    rows = (
        [tasks if number == 0 else "", *row]
        for tasks, listed in by_tasks.items()
        for number, row in enumerate(listed)
    )
    return table("tasks|metric|takes|", rows)


def error_codes() -> str:
    by_status = groupby(sorted(Code, key=lambda each: each.status), key=lambda each: each.status)
    return table("status|`code`", ([status, code(codes)] for status, codes in by_status))


def routes() -> str:
    by_tag: dict[str, list[list[str]]] = {}
    for path, operations in served()[1]["paths"].items():
        if not path.startswith("/api/v1/"):
            continue
        short = path.removeprefix("/api/v1").replace("/test-sets/{name}/", "…/")
        for method, operation in operations.items():
            purpose = summary(operation.get("description")).split(". ")[0].rstrip(".")
            row = [f"`{method.upper()} {short}`", f"{purpose}."]
            by_tag.setdefault(operation["tags"][0], []).append(row)
    return "\n".join(table(f"{tag}|", rows) for tag, rows in by_tag.items())


def outdated() -> dict[Path, str]:
    """Map each page whose tables are out of date to its new text."""

    def fill(match: re.Match[str]) -> str:
        return f"{match[1]}\n{globals()[match[2]]()}\n{match[3]}"

    pages = {page: page.read_text("utf-8") for page in sorted(DOCS.rglob("*.md"))}
    return {page: new for page, old in pages.items() if (new := GENERATED.sub(fill, old)) != old}


if __name__ == "__main__":
    for page, text in outdated().items():
        page.write_text(text, "utf-8")
        print(f"Wrote {page}")
