"""Sealing and splitting. The browser sends the file at each step, and only the last keeps it."""

from typing import Any, TypeVar, get_args

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.options import ADD_UP, Option, answered
from holdout_service.messages import Refusal
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.options import TaskOptions, option_fields
from holdout_service.vault.results.catalogue import list_metrics
from holdout_service.vault.sealing.preview import Preview, preview_seal, preview_split
from holdout_service.vault.sealing.seal import seal
from holdout_service.vault.sealing.settings import (
    DEFAULT_LOOKS,
    Carried,
    SealSettings,
    SplitSettings,
)
from holdout_service.vault.sealing.split import split
from holdout_service.web.forms import Form
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.reviews import answers_in, as_value, require_reviewed, stamp
from holdout_service.web.visits import Visit

Chosen = TypeVar("Chosen", bound=SealSettings)
Files = tuple[bytes | None, ...]
Maybe = bytes | None

router = page_router()

_USUAL = {name: field.default for name, field in SplitSettings.model_fields.items()} | {
    "looks": DEFAULT_LOOKS
}
# The fields that come with a review.
_CHOICES = (
    *("target", "id", "metrics", "group", "weight", "private", "text", "time", "time_format"),
    *("slices", "drop", "task", "positive", "classes", *TaskOptions.model_fields),
)
_FILES = ("labels", "inputs", "data", "test_part", "example_inputs", "files", "history")


@router.get("/seal", name=Action.PREVIEW)
def seal_form(visit: CurrentVisit) -> Response:
    return _form(visit, splits=False)


@router.get("/split", name=Action.PREVIEW)
def split_form(visit: CurrentVisit) -> Response:
    return _form(visit, splits=True)


@router.post("/seal/review", name=Action.PREVIEW)
def review_seal(visit: CurrentVisit) -> Response:
    settings, files = _settings(visit.form, SealSettings), _labels(visit.form)
    preview = preview_seal(visit.caller, settings, *files, is_named=_is_named(visit.form))
    return _review(visit, settings, files, preview)


@router.post("/split/review", name=Action.PREVIEW)
def review_split(visit: CurrentVisit) -> Response:
    settings, files = _settings(visit.form, SplitSettings), _data(visit.form)
    preview = preview_split(visit.caller, settings, *files, is_named=_is_named(visit.form))
    return _review(visit, settings, files, preview)


@router.post("/seal", name=Action.SEAL)
def seal_labels(visit: CurrentVisit) -> Response:
    files = _labels(visit.form)
    sealed = seal(visit.caller, _confirmed(visit, SealSettings, files), *files)
    return visit.go(link("sets", sealed.name, done="sealed"))


@router.post("/split", name=Action.SEAL)
def split_table(visit: CurrentVisit) -> Response:
    files = _data(visit.form)
    sealed = split(visit.caller, _confirmed(visit, SplitSettings, files), [files[0]], *files[1:])
    return visit.go(link("sets", sealed.name, done="split"))


def _confirmed(visit: Visit, model: type[Chosen], files: Files) -> Chosen:
    visit.form.require_confirmation("seal", "Review the set, and tick the box under the review.")
    visit.form.name("name")
    settings = _settings(visit.form, model)
    require_reviewed(visit, _for_good(settings), *files)
    return settings


def _for_good(settings: SealSettings) -> str:
    return settings.model_dump_json(exclude={"description", "tags"})


def _form(visit: Visit, *, splits: bool) -> Response:
    visit.caller.require_whole_vault()
    visit.caller.log()
    return visit.page("seal", splits=splits, usual=_USUAL, CARRIED=get_args(Carried))


def _review(visit: Visit, settings: SealSettings, files: Files, preview: Preview) -> Response:
    rules = preview.rules
    task = rules.task if rules else settings.task
    catalogue = list_metrics(visit.then(Action.LIST_METRICS)).items
    splits = isinstance(settings, SplitSettings)
    both = list(dict.fromkeys([*preview.columns, *preview.input_columns]))
    inputs = preview.input_columns or preview.columns
    offered = dict.fromkeys(("target", "id", "weight", "private"), preview.columns)
    offered |= {"group": both, "slices": both, "drop": both, "text": inputs, "time": inputs}
    found: dict[str, list[str]] = {"id": [], "target": [], "metrics": []}
    if rules:
        used = {"id": rules.columns.id, "target": rules.columns.target, "metrics": rules.metrics}
        found |= {name: used[name] for name in found if not getattr(settings, name)}

    def has_field(answer: Option) -> bool:
        return answer.name in _CHOICES and isinstance(answer.value, str)

    return visit.page(
        "review",
        stamp=stamp(visit, _for_good(settings), *files),
        file_names=[name for file in _FILES for name in visit.form.texts(f"{file}_name")],
        is_named=_is_named(visit.form),
        splits=splits,
        offered=offered,
        found=found,
        has_choices=any(getattr(settings, name) for name in _CHOICES),
        answers=[
            answer for answer in dict.fromkeys(answers_in(visit.form)) if not has_field(answer)
        ],
        ADD_UP=ADD_UP,
        CARRIED=get_args(Carried),
        as_value=as_value,
        settings=settings,
        preview=preview,
        metrics=[metric.name for metric in catalogue if task in (None, *metric.tasks)],
        tasks=list(TASKS),
        task_options=option_fields(task, settings.task_options()),
    )


def _is_named(form: Form) -> bool:
    return form.text("name") is not None


def _labels(form: Form) -> tuple[bytes, Maybe, Maybe, Maybe, Maybe]:
    inputs, history = form.optional_file("inputs"), form.optional_file("history")
    return form.file("labels"), inputs, *_beside(form), history


def _data(form: Form) -> tuple[bytes, Maybe, Maybe, Maybe]:
    return form.file("data"), form.optional_file("test_part"), *_beside(form)


def _beside(form: Form) -> tuple[bytes | None, bytes | None]:
    return form.optional_file("example_inputs"), form.optional_file("files")


def _settings(form: Form, model: type[Chosen]) -> Chosen:
    given: dict[str, Any] = {key: form.texts(key) for key in ("id", "target", "slices", "drop")}
    given["metrics"] = list(dict.fromkeys(form.listed("metrics")))
    # What a review found by itself is no choice: it is found again, for this file and target.
    for name in ("id", "target", "metrics"):
        if given[name] == form.texts(f"found-{name}"):
            given[name] = []
    given["read_as"] = form.listed("read_as")
    given["leave_behind"] = form.texts("leave_behind")
    given["classes"] = form.listed("classes") or None
    given["private"] = form.text("private") or form.number("private_share")
    # A file can be tried before the set has a name.
    given["name"] = (form.text("name") or "unnamed").strip()
    given = answered(given, answers_in(form))
    if isinstance(given["private"], str) and form.text("private_share"):
        raise Refusal(
            Code.INVALID_REQUEST,
            "Private rows come from a column or from a share, not both. Empty one of the two.",
        )
    return form.read(model, **given)
