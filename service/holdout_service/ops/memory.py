"""How a worker's process manages its memory. Only for a process that does nothing else."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)


def tune_memory() -> None:
    """Tune the garbage collector and malloc. Call it once everything is loaded."""
    # Or each full collection, such as a large board sets off, would walk all the libraries again.
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # Keep one file's buffers for the next. Fresh pages cost a seventh of a submission's time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
