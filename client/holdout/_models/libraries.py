"""Working with libraries that the client does not require, and must not pay to import."""

import sys
from importlib.util import find_spec


def is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance` without an import: a library that is not loaded has no objects yet."""
    library = sys.modules.get(module)
    return library is not None and isinstance(
        value, tuple([getattr(library, name, ()) for name in classes])
    )


def installed(library: str) -> bool:
    return find_spec(library) is not None
