"""Settings for the three allocators in a server: glibc's, polars' jemalloc and Arrow's.

Left alone, each keeps its own peak for every thread, and these add up to twice what a large request
needs. So large buffers go back to the system at once, and one heap keeps the others for reuse.
"""

import ctypes
import os
import platform

_JEMALLOC = "_RJEM_MALLOC_CONF"
# By the variable that a new process reads, the parameter of mallopt(3) and its value.
_GLIBC = {
    "MALLOC_ARENA_MAX": (-8, 1),
    "MALLOC_MMAP_THRESHOLD_": (-3, 5 * 2**20),  # just above a blob's chunk
    "MALLOC_TRIM_THRESHOLD_": (-1, 32 * 2**20),
}


def tune_allocators() -> None:
    """Tune this process and its children. Call it before any thread is started."""
    if platform.libc_ver()[0] != "glibc":
        return
    # Added to what is there, since any parent process that has imported polars has set it.
    # Huge pages make up for most of the time that fresh memory costs.
    settings = os.environ.get(_JEMALLOC), "dirty_decay_ms:0,muzzy_decay_ms:0,thp:always"
    os.environ[_JEMALLOC] = ",".join(filter(None, settings))
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for variable, (parameter, value) in _GLIBC.items():
        if variable not in os.environ:
            os.environ[variable] = str(value)
            ctypes.CDLL(None).mallopt(parameter, value)
