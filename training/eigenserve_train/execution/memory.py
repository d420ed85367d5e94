"""Keeping a run's memory to what its present stage needs."""

import ctypes
import platform


def release_freed() -> None:
    """Hand freed memory back to the system. glibc keeps it for the thread that freed it, a gigabyte in a large run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
