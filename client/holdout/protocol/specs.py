"""A spec's hash: SHA-256 of its pipeline's RFC 8785 form. It can never change."""

import hashlib
from collections.abc import Mapping
from typing import Any

import rfc8785

PREFIX = "sha256:"
PRODUCTION = "@production"  # stands for the spec that was promoted last


def canonical(pipeline: Mapping[str, Any]) -> bytes:
    """Raises ValueError for what RFC 8785 cannot hold, such as NaN or an integer past 2**53.

    >>> canonical({"seed": 1.0, "model": "ridge"})
    b'{"model":"ridge","seed":1}'
    """
    return rfc8785.dumps(dict(pipeline))


def hash_of(canonical_pipeline: bytes) -> str:
    return PREFIX + hashlib.sha256(canonical_pipeline).hexdigest()


def short(spec_hash: str) -> str:
    """Enough of a hash to show to people, and to name the spec in a command."""
    return spec_hash.removeprefix(PREFIX)[:12]
