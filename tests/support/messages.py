"""What the vault says beside an answer."""

import re
from contextlib import contextmanager

import pytest

import holdout


def codes(told):
    """Of a refusal's problems, of an answer's notes, or of a list of either."""
    return [each.code for each in getattr(told, "problems", getattr(told, "notes", told))]


def options(refused):
    """The name and value of each way on from a refusal's problems."""
    return [(way.name, way.value) for problem in refused.problems for way in problem.options]


@contextmanager
def refused_with(kind, match=None, **members):
    """The block raises an error whose document has these members, such as `cause` or `check`.

    `kind` is its class, its code, or the code of one of a file's problems. `match` is for the
    user's own name, file or value, where the message has to show it.
    """
    is_code = isinstance(kind, str)
    with pytest.raises(holdout.HoldoutError if is_code else kind, match=match) as raised:
        yield raised
    error = raised.value
    assert not is_code or kind in [error.code, *codes(getattr(error, "problems", []))]
    assert {name: error.document.get(name) for name in members} == members


@contextmanager
def refused_offering(kind, *names):
    """The block raises this kind of error, whose options have these names."""
    with pytest.raises(kind) as raised:
        yield
    assert [option.name for option in raised.value.options] == list(names)


def without_seconds(told):
    """Text or bytes to search for a number: the time 20:11:50.635757 would match 0.63."""
    seconds = r":(?<=\d\d:\d\d:)\d\d\.\d+"  # the colon first, for a quick search
    return re.sub(seconds if isinstance(told, str) else seconds.encode(), told[:0], told)
