"""The limit on a result's size."""

import functools
import sys
from pathlib import Path

import psutil

from metricspace.errors import TooLargeError

BYTES_A_PAIR = 40  # 16 while pairs are collected, and 24 in the result

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def _machine_bytes() -> int:
    limits = [Path(name).read_text().strip() for name in _CONTAINER_LIMITS if Path(name).exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def result_bytes() -> int:
    """The most that one result may take: half the memory of the machine, container or process."""
    limits = [_machine_bytes()]
    if hasattr(psutil, "RLIMIT_AS"):
        import resource

        limits += [cap for cap in resource.getrlimit(resource.RLIMIT_AS)[:1] if cap > 0]
    return min(limits) // 2


def require_room(size: float, what: str, remedy: str) -> None:
    """Refuse to make `what`, of `size` bytes, if it is past the limit."""
    if size > 2**26 and size > (limit := result_bytes()):
        raise TooLargeError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit is half the memory, "
            f"{limit / 1e9:,.1f} GB; {remedy}"
        )


def peak_memory() -> int:
    """The most memory that this process has held, in bytes."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # where `ru_maxrss` starts from that of the program that launched this one
        return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
