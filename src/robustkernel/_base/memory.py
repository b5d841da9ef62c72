"""Sizes of memory, as users write them and as the machine has them."""

import math
import numbers
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from robustkernel._base.arrays import Matrix, namespace, on_accelerator

_SIZE = re.compile(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_SURELY_FREE = 2**26


def parse_size(size: float | str | None) -> int | None:
    """Return the bytes meant by a number or by text such as "512MB" or "2 GiB"."""
    if size is None:
        return None
    count = size if isinstance(size, numbers.Real) else 0
    if isinstance(size, str) and (match := _SIZE.fullmatch(size.strip())):
        power = " kmgt".index((match[2] or " ").lower())
        count = float(match[1]) * (1024 if match[3] else 1000) ** power
    if not 1 <= count < float("inf"):
        raise ValueError(f'max_memory must be a number of bytes or text like "2GB"; got {size!r}.')
    return int(count)


def format_size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def free_memory(X: Matrix = None) -> int:
    """Return the bytes that are free on the device that holds `X`."""
    if on_accelerator(X) and X.device.type == "cuda":
        cuda = namespace(X).cuda
        cached = cuda.memory_reserved(X.device) - cuda.memory_allocated(X.device)
        return cuda.mem_get_info(X.device)[0] + cached
    return int(min(psutil.virtual_memory().available, cgroup_room()))


def require_memory(needed: float, limit: int | None, what: str, X: Matrix = None) -> None:
    """Refuse `what` before it allocates more than `limit` bytes, or more than are free."""
    if limit is not None and needed > limit:
        available = f"max_memory is {format_size(limit)}"
    elif needed > _SURELY_FREE and needed > free_memory(X):
        available = f"{format_size(free_memory(X))} are free"
    else:
        return
    raise NotEnoughMemory(
        f"{what} needs about {format_size(needed)} of memory, but {available}. "
        'Use a lower `rank`, or rank="auto".'
    )


class NotEnoughMemory(MemoryError, ValueError):
    """A shortage of memory that a change of arguments cures."""


class _Layout(NamedTuple):
    mount: str
    limit: str
    usage: str
    cache: tuple[str, str]  # entries of memory.stat that count as usage, but can be reclaimed


_V1 = _Layout(
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_V2 = _Layout("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))


def cgroup_room(root: Path = Path("/")) -> float:
    """Return the bytes left under the tightest limit, or infinity if there is none."""
    return min((_room(*each) for each in _groups(root)), default=math.inf)


def _groups(root: Path) -> Iterator[tuple[Path, _Layout]]:
    """Yield this process's group and those above it. A container may see only the topmost."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            layout, group = _V1 if controllers else _V2, Path(path.lstrip("/"))
            yield from ((root / layout.mount / each, layout) for each in (group, *group.parents))


def _room(group: Path, layout: _Layout) -> float:
    try:
        limit = (group / layout.limit).read_text().strip()
        if limit == "max":
            return math.inf
        usage = int((group / layout.usage).read_text())
        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except OSError:
        return math.inf
    return max(int(limit) - usage + sum(int(stat.get(name, 0)) for name in layout.cache), 0)
