"""Keeping a run's memory to what its present stage needs."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
_REUSED_BYTES = 2**25  # glibc's own threshold rises this far, and it trims at twice as much


def release_freed() -> None:
    """Hand freed memory back to the system. glibc keeps it for the thread that freed it, a gigabyte in a large run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def reuse_freed() -> None:
    """Undo Dask's `MALLOC_TRIM_THRESHOLD_`, under which every array over 128 kB is mapped and zeroed afresh."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, _REUSED_BYTES)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
