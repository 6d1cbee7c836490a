"""The answers to a review's questions, which travel in its form beside the ordinary fields."""

import json

from holdout.protocol.codes import Code
from holdout.protocol.options import ADD_UP, Option
from holdout_service.messages import Refusal
from holdout_service.web.forms import Form


def as_value(option: Option) -> str:
    """
    >>> as_value(Option("group", False, "if the rows are independent"))
    '["group", false]'
    """
    return json.dumps([option.name, option.value])


def answers_in(form: Form) -> list[Option]:
    """Earlier answers that are still ticked and that no field overrules, and then the new ones."""
    earlier = [
        answer
        for answer in map(_parse, form.texts("answered"))
        if answer.name in ADD_UP or not form.text(answer.name)
    ]
    chosen = [
        _parse(text)
        for field in form.fields
        if field.startswith("answer-")
        for text in form.texts(field)
    ]
    typed = [
        Option(field.removeprefix("typed-"), text.strip())
        for field in form.fields
        if field.startswith("typed-") and (text := form.text(field))
    ]
    return [*earlier, *chosen, *typed]


def _parse(text: str) -> Option:
    try:
        match json.loads(text):
            case [str(name), str() | int() | float() as value]:
                return Option(name, value)
    except (ValueError, RecursionError):
        pass
    raise Refusal(Code.INVALID_REQUEST, "An answer cannot be read. Review the set again.")
