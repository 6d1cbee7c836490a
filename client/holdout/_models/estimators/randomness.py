"""The global random generators, from which anything without a seed of its own draws."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed them for a while. The caller's script then goes on as if nothing had been drawn."""
    import numpy as np

    states = random.getstate(), np.random.get_state(legacy=False)
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def random_state() -> bytes:
    """It changes with each draw."""
    import numpy as np

    return pickle.dumps((random.getstate(), np.random.get_state(legacy=False)))
