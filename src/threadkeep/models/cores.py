"""How many cores this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """A container sees all of its host's cores, and llama.cpp crawls when it has more threads than its quota feeds."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 2
    return max(1, int(min([visible, *_quotas(root)])))


def _quotas(root: Path) -> Iterator[float]:
    """In cores. No quota is "max" in version 2 of Linux's control groups, and -1 in version 1."""
    groups, own = root / "sys/fs/cgroup", Path()
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().partition("0::/")[2].strip())
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):
            quota, period = (groups / group / "cpu.max").read_text().split()
            yield int(quota) / int(period)
    with suppress(OSError, ValueError):
        if (allowed := int((groups / "cpu/cpu.cfs_quota_us").read_text())) > 0:
            yield allowed / int((groups / "cpu/cpu.cfs_period_us").read_text())
