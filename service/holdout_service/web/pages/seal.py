"""Sealing and splitting. The browser sends the file at each step, and only the last keeps it."""

from typing import Any, TypeVar

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, answered
from holdout_service.messages import Refusal
from holdout_service.metrics import Normalisation, Task, Tokenizer
from holdout_service.vault.scores.catalogue import list_metrics
from holdout_service.vault.sets.preview import Preview, preview_seal, preview_split
from holdout_service.vault.sets.seal import seal
from holdout_service.vault.sets.settings import DEFAULT_LOOKS, SealSettings
from holdout_service.vault.splitting.settings import SplitSettings
from holdout_service.vault.splitting.split import split
from holdout_service.web.answers import answers_in, as_value
from holdout_service.web.forms import Form
from holdout_service.web.guard import Visiting, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import Visit

Chosen = TypeVar("Chosen", bound=SealSettings)

router = page_router()

_USUAL = {name: it.default for name, it in SplitSettings.model_fields.items()} | {
    "looks": DEFAULT_LOOKS
}
_REVIEWED_FIELDS = ("task", "metrics", "positive", "tokenizer", "classes", "time_format")
_CONFIRM = "Review the set, and tick the box under the review."


@router.get("/seal", name=Action.PREVIEW)
def seal_form(visit: Visiting) -> Response:
    return _form(visit, splits=False)


@router.get("/split", name=Action.PREVIEW)
def split_form(visit: Visiting) -> Response:
    return _form(visit, splits=True)


@router.post("/seal/review", name=Action.PREVIEW)
def review_seal(visit: Visiting) -> Response:
    settings = _settings(visit.form, SealSettings, is_trial=True)
    return _review(visit, settings, preview_seal(visit.caller, settings, *_labels(visit.form)))


@router.post("/split/review", name=Action.PREVIEW)
def review_split(visit: Visiting) -> Response:
    settings = _settings(visit.form, SplitSettings, is_trial=True)
    return _review(visit, settings, preview_split(visit.caller, settings, *_data(visit.form)))


@router.post("/seal", name=Action.SEAL)
def seal_labels(visit: Visiting) -> Response:
    visit.form.require_confirmation("seal", _CONFIRM)
    sealed = seal(visit.caller, _settings(visit.form, SealSettings), *_labels(visit.form))
    return visit.go(link("sets", sealed.name, done="sealed"))


@router.post("/split", name=Action.SEAL)
def split_table(visit: Visiting) -> Response:
    visit.form.require_confirmation("seal", _CONFIRM)
    data, test = _data(visit.form)
    sealed = split(visit.caller, _settings(visit.form, SplitSettings), [data], test)
    return visit.go(link("sets", sealed.name, done="split"))


def _form(visit: Visit, *, splits: bool) -> Response:
    visit.caller.require_whole_vault()
    visit.caller.log()
    return visit.page("seal", splits=splits, usual=_USUAL)


def _review(visit: Visit, settings: SealSettings, preview: Preview) -> Response:
    task = preview.rules.task if preview.rules else settings.task
    catalogue = list_metrics(visit.then(Action.LIST_METRICS)).items
    splits = isinstance(settings, SplitSettings)
    both = list(dict.fromkeys([*preview.columns, *preview.input_columns]))
    inputs = preview.input_columns or preview.columns
    offered = dict.fromkeys(("target", "id", "weight", "private"), preview.columns)
    offered |= {"group": both, "slices": both, "drop": both, "text": inputs, "time": inputs}

    def has_field(answer: Option) -> bool:
        if answer.name in offered:
            return answer.value in offered[answer.name]
        return bool(preview.columns) and answer.name in _REVIEWED_FIELDS

    return visit.page(
        "review",
        splits=splits,
        offered=offered,
        answers=[
            answer for answer in dict.fromkeys(answers_in(visit.form)) if not has_field(answer)
        ],
        as_value=as_value,
        settings=settings,
        preview=preview,
        metrics=[it.name for it in catalogue if task in (None, *it.tasks)],
        tasks=list(Task),
        normalisations=list(Normalisation),
        tokenizers=list(Tokenizer),
    )


def _labels(form: Form) -> tuple[bytes, bytes | None]:
    return form.file("labels"), form.optional_file("inputs")


def _data(form: Form) -> tuple[bytes, bytes | None]:
    return form.file("data"), form.optional_file("test_part")


def _settings(form: Form, model: type[Chosen], *, is_trial: bool = False) -> Chosen:
    given: dict[str, Any] = {it: form.texts(it) for it in ("id", "target", "slices", "drop")}
    given["metrics"] = list(dict.fromkeys(form.listed("metrics")))
    given["classes"] = form.listed("classes") or None
    given["private"] = form.text("private") or form.number("private_share")
    # A file can be tried before the set has a name.
    given["name"] = (form.text("name") or "").strip() or ("unnamed" if is_trial else None)
    given = answered(given, answers_in(form))
    if isinstance(given["private"], str) and form.text("private_share"):
        raise Refusal(
            Code.INVALID_REQUEST,
            "Private rows come from a column or from a share, not both. Empty one of the two.",
        )
    return form.read(model, **given)
