"""The memory that Linux's control groups leave this process, as in a container or a SLURM job."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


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
