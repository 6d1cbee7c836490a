from contextlib import ExitStack

import pytest

from tests.support.stand_ins import Bench


@pytest.fixture
def bench_on(name):
    with ExitStack() as stack:
        yield lambda admin, **settings: stack.enter_context(Bench(admin, name, **settings))


@pytest.fixture
def bench(bench_on, sqlite_vault):
    """`bench(**settings)` splits a set, with its people."""
    return lambda **settings: bench_on(sqlite_vault, **settings)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)])
def bench_on_each(request, bench_on, _vault_on):
    return lambda **settings: bench_on(_vault_on(request.param), **settings)
