"""How large a leak may be."""

import math


def most_leaked(rows: int) -> int:
    """How many of its rows a part may leak: √n/10 move an accuracy by a fifth of its noise.

    >>> most_leaked(99), most_leaked(100), most_leaked(10_000)
    (0, 1, 10)
    """
    return math.isqrt(rows) // 10
