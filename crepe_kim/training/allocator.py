"""Keeps glibc from handing each step's buffers back to the system.

A step frees megabytes that the next one asks for again. By default glibc unmaps them in between,
and the page faults can take as long as the arithmetic.
"""

import ctypes
import os
import platform
from functools import cache

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h
MEGABYTE = 2**20


@cache
def reuse_freed_memory() -> None:
    """For the whole process, on first use of an engine. The user's own tuning is respected."""
    tuned = "MALLOC_TRIM_THRESHOLD_" in os.environ
    if platform.libc_ver()[0] == "glibc" and not tuned:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 64 * MEGABYTE)
        mallopt(M_TRIM_THRESHOLD, 256 * MEGABYTE)
        mallopt(M_TOP_PAD, 64 * MEGABYTE)  # a thread's whole heap, which then stays mapped
