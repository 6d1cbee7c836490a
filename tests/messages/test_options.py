"""The server names no flag or command. It offers options, which every interface can follow."""

import ast
import inspect
import re
import shlex
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import holdout
import holdout_service
from holdout._client.people import Teams, Tokens, Users
from holdout._client.uploads import Uploads
from holdout.cli.app import build
from holdout.protocol.options import OPERATIONS, Option, as_flag, run, with_options
from holdout_service.tasks.base.options import TaskOptions
from holdout_service.vault.gating.terms import RuleRequest
from holdout_service.vault.sealing.settings import AmendSettings, SealSettings, SplitSettings
from holdout_service.web import prose
from tests.support.data import LABELS
from tests.web.visitors import Visitor

SERVER = Path(holdout_service.__file__).parent
TEMPLATES = SERVER / "web" / "templates"
FLAG_OR_COMMAND = re.compile(r"(?<![\w\]-])--(?:[a-z]|$)|`holdout[ `]")


@dataclass(frozen=True)
class Request:
    command: str
    method: object
    # A template's name, or the settings of a form that gives each question's options a field.
    form: object = None


SEAL = Request("seal", holdout.Vault.seal, SealSettings)
SPLIT = Request("split", holdout.Vault.split, SplitSettings)
AMEND = Request("amend", holdout.TestSet.amend, AmendSettings)
SUBMIT = Request("submit", holdout.TestSet.submit, "submit.html")
FREEZE = Request("freeze", holdout.TestSet.freeze, "submit.html")
LEAKS = Request("leaks", holdout.TestSet.leaks, "spec.html")
IMPORT = Request("user import", Users.add_from, "users.html")

# The requests that reach each part of the source. The longest path that fits counts.
REQUESTS = {
    "datasets/predictions": [SUBMIT],
    "datasets/": [SEAL, SPLIT],
    "datasets/files/": [replace(each, form=None) for each in (SEAL, SPLIT)],
    "datasets/sealing/inputs_file": [Request("seal", holdout.Vault.seal)],
    "ids/": [SEAL, SUBMIT],
    "splits/": [SPLIT],
    "splits/times": [SPLIT, LEAKS],
    "tables/": [SEAL, SPLIT, AMEND, SUBMIT, LEAKS],
    "tables/formats/documents": [SEAL, SPLIT],
    "tasks/": [SEAL, SPLIT],
    "tasks/base/prediction_file": [SUBMIT],
    "tasks/binary/scores": [SUBMIT],
    "tasks/forecasting/__init__": [Request("seal", holdout.Vault.seal)],
    "tasks/forecasting/predictions": [SUBMIT],
    "tasks/regression/quantiles": [SUBMIT],
    "vault/core/faults": [SEAL, SPLIT],
    "vault/core/hidden": [Request("leaks", holdout.TestSet.leaks)],
    "vault/core/plans": [Request("plans", holdout.TestSet.plan)],
    "vault/core/specs": [Request("show", holdout.TestSet.spec)],
    "vault/custody/enrol": [IMPORT],
    "vault/custody/leavers": [Request("user disable", Users.change, "users.html")],
    "vault/custody/people_file": [IMPORT],
    "vault/custody/lifecycle": [
        Request("reschedule", holdout.TestSet.reschedule, "parts/changes.html")
    ],
    "vault/custody/uploads": [Request("upload delete", Uploads.delete)],
    "vault/erasing/": [Request("erase", holdout.TestSet.erase, "erase.html")],
    "vault/gating/": [Request("set-gate", holdout.TestSet.set_gate, RuleRequest)],
    "vault/results/catalogue": [Request("size", holdout.Vault.size)],
    "vault/sealing/": [SEAL, SPLIT],
    "vault/sealing/checks/hidden": [replace(each, form=None) for each in (SEAL, SPLIT)],
    "vault/sealing/examples": [SPLIT],
    "vault/sealing/split": [SPLIT],
    "vault/sealing/amending/": [AMEND],
    "vault/submissions/freeze": [FREEZE],
    "vault/submissions/submit": [FREEZE],
    "vault/submissions/leaked_scores": [SUBMIT],
}


@cache
def sources():
    """Each module's syntax tree, but for the operator's command, which has its own flags."""
    paths = {path.relative_to(SERVER).as_posix(): path for path in SERVER.rglob("*.py")}
    return {
        name: ast.parse(path.read_text())
        for name, path in paths.items()
        if not name.startswith("ops/")
    }


def calls_of(function):
    """Each call's file, name and value. The pages only rebuild options that they were sent."""
    for path, tree in sources().items():
        for node in () if path.startswith("web/") else ast.walk(tree):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            if called.removeprefix("options.") == function:
                name, value = (*node.args, None)[:2]
                if isinstance(name, ast.Constant):
                    yield path, name.value, getattr(value, "value", None)
                else:  # A task's own option, which every interface passes on. See tests/tasks.
                    assert path == "datasets/sealing/definitions.py", f"{path}: write the name out"


@cache
def command_for(words):
    first, *others = words.split()
    return reduce(lambda group, word: group.commands[word], others, build([first]).commands[first])


def arguments_of(method):
    unpacked = [
        name
        for parameter in inspect.signature(method).parameters.values()
        if parameter.kind is parameter.VAR_KEYWORD
        for name in get_type_hints(get_args(get_type_hints(method)[parameter.name])[0])
    ]
    return {*inspect.signature(method).parameters, *unpacked}


def has_field(form, name):
    if not isinstance(form, str):
        return form is None or name in form.model_fields
    html = (TEMPLATES / form).read_text()
    if "forms.reading(" in html:
        html += (TEMPLATES / "parts" / "forms.html").read_text()
    return f'"{name}"' in html


def test_no_text_of_the_server_names_a_flag_or_a_command():
    texts = [
        (path, node.lineno, node.value)
        for path, tree in sources().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert len(texts) > 1000
    # A report ends with whole command lines, for a reader to paste.
    named = [text for text in texts if FLAG_OR_COMMAND.search(text[2])]
    assert [text for text in named if "\nholdout verify " not in text[2]] == []


def test_each_setting_on_offer_is_a_flag_an_argument_and_a_field():
    offered, missing = set(calls_of("Option")), set()
    for path, name, value in offered:
        if name in TaskOptions.model_fields:  # Every interface passes it on. See tests/tasks.
            continue
        areas = [area for area in REQUESTS if path.startswith(area)]
        assert areas, f"Add to REQUESTS which requests reach {path}."
        flag = as_flag(Option(name, value if isinstance(value, bool) else None)).split()[0]
        for request in REQUESTS[max(areas, key=len)]:
            parameters = command_for(request.command).params
            has = {
                "flag": any(flag in (*each.opts, *each.secondary_opts) for each in parameters),
                "argument": name in arguments_of(request.method),
                "field": has_field(request.form, name),
            }
            missing |= {(path, request.command, kind, name) for kind in has if not has[kind]}
    assert len(offered) > 50
    assert missing == set()


def test_each_label_for_a_setting_is_that_of_its_field():
    html = "".join(path.read_text() for path in TEMPLATES.rglob("*.html"))
    for name, label in prose.FIELDS.items():
        assert re.search(rf'"{label}"(, |.*\n *<select name=)"{name}"', html), name


def test_the_operations_are_those_that_the_server_points_to():
    assert {name for _, name, _ in calls_of("run")} == OPERATIONS.keys() >= prose.PAGES.keys()


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_is_a_command_and_a_method(operation):
    command, call = OPERATIONS[operation]
    words = [word for word in shlex.split(command.partition("{}")[0]) if word.islower()]
    assert not hasattr(command_for(" ".join(words)), "commands")

    owner, method = re.fullmatch(r"(.*)\.(\w+)\(.*\)", call).groups()
    owners = {"holdout": holdout, "vault": holdout.Vault, "vault.test_set({})": holdout.TestSet}
    owners |= {"vault.users": Users, "vault.teams": Teams, "vault.tokens": Tokens}
    owners |= {"vault.uploads": Uploads}
    assert callable(getattr(owners[owner], method))


def test_each_operation_s_link_opens_a_page(sqlite_vault, name):
    sqlite_vault.seal(name, LABELS)
    with Visitor(sqlite_vault.url) as visitor:
        visitor.sign_in(sqlite_vault.token)
        for operation in prose.PAGES:
            (path,) = re.findall(r'href="([^"]+)"', prose.option(run(operation, name)))
            assert visitor.get(path).status_code == 200, operation


def test_an_operation_of_a_newer_server_is_left_out():
    assert with_options("Wait.", [run("unheard_of", "churn")], as_flag) == "Wait."
