"""What holds for every task, and for the code around them."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from holdout_service.tasks import TASKS, register
from holdout_service.tasks.base.layout import Layout
from holdout_service.vault.sealing.settings import AmendSettings, SplitSettings
from tests.datasets.helpers import refusal, seal
from tests.tasks.bearings import Bearings

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "service/holdout_service/tasks"


def test_every_package_is_registered():
    packages = {path.parent.name for path in PACKAGES.glob("*/__init__.py")}

    assert packages - {"base"} == set(TASKS)


def test_nothing_outside_the_tasks_compares_with_a_tasks_name():
    name = f"""["'](?:{"|".join(TASKS)})["']"""
    branch = re.compile(rf"""task\b["'\]]*(?:\.name)?\)? *(?:==|!=|(?:not )?in) *[\[({{]?{name}""")
    sources = [
        path
        for folder in ("client", "service")
        for pattern in ("*.py", "*.html", "*.js")
        for path in (ROOT / folder).rglob(pattern)
        if PACKAGES not in path.parents
    ]

    assert branch.search('info["task"] in ("binary", "multiclass")')
    assert [path for path in sources if branch.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("task", TASKS.values(), ids=str)
def test_no_option_takes_the_name_of_a_common_setting(task):
    classes = (*SplitSettings.__mro__, *AmendSettings.__mro__, Layout)
    common = {
        name
        for each in classes
        for name in vars(each).get("__annotations__", ())
        if each.__name__ != "Fields"
    }

    assert "metrics" in common
    assert common.isdisjoint(task.Options.model_fields)


def test_an_option_without_a_default_is_asked_for(monkeypatch):
    class Demanding(Bearings):
        class Options(BaseModel):
            period: float

    monkeypatch.setitem(TASKS, "bearings", Demanding())

    (problem,) = refusal(seal, b"id,y\na,1\nb,2\n", task="bearings").problems

    assert (problem.code, problem.options[0].name) == ("task_option", "period")


def test_two_tasks_cannot_share_a_name():
    impostor = type("Impostor", (Bearings,), {"name": "text"})()

    with pytest.raises(ValueError, match="text"):
        register(impostor)
