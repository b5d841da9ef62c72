import numpy as np
import pytest

from robustkernel import RobustSVC
from robustkernel._base import memory
from robustkernel._base.memory import cgroup_room, parse_size


@pytest.mark.parametrize(
    ("size", "count"),
    [(None, None), (2e9, 2 * 10**9), ("512MB", 512 * 10**6), (" 1.5 GiB", 3 * 2**29), ("2g", 2e9)],
)
def test_sizes_are_read_as_people_write_them(size, count):
    assert parse_size(size) == count


@pytest.mark.parametrize("size", [0, -1, "lots", "2 GBs", float("nan")])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="max_memory"):
        parse_size(size)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def v2(path, limit, usage, cache=0):
    stat = f"anon 1\nactive_file 0\ninactive_file {cache}"
    files = {"memory.max": limit, "memory.current": usage, "memory.stat": stat}
    return {f"sys/fs/cgroup/{path}/{name}": text for name, text in files.items()}


def v1(path, limit, usage, cache=0):
    stat = f"inactive_file 1\ntotal_inactive_file {cache}"
    files = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": usage, "memory.stat": stat}
    return {f"sys/fs/cgroup/memory/{path}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("groups", "files", "room"),
    [
        ("0::/", v2("", 1000, 400, cache=100), 700),
        ("0::/job/step", v2("job", 1000, 900) | v2("job/step", "max", 50), 100),
        ("0::/job/step", v2("job", 1000, 100) | v2("job/step", 300, 50), 250),
        ("0::/user", v2("user", "max", 50), np.inf),
        ("0::/", v2("", 1000, 1200), 0),
        ("4:memory:/job/step\n0::/", v1("job", 1000, 400, 100) | v1("job/step", 2**63, 9), 700),
        ("3:cpu:/other\n4:memory:/docker/unseen", v1("", 1000, 400) | v1("other", 1, 0), 600),
        (None, {}, np.inf),
    ],
)
def test_the_tightest_cgroup_sets_the_room(tmp_path, groups, files, room):
    write(tmp_path, files | ({"proc/self/cgroup": groups} if groups else {}))
    assert cgroup_room(tmp_path) == room


def test_a_fit_beyond_the_cgroups_limit_is_refused(tmp_path, monkeypatch, blobs):
    write(tmp_path, {"proc/self/cgroup": "0::/"} | v2("", 10**8, 5 * 10**7))
    monkeypatch.setattr(memory, "cgroup_room", lambda: cgroup_room(tmp_path))
    with pytest.raises(MemoryError, match=r"50\.0 MB are free"):
        RobustSVC(rank=None).fit(*blobs(3000))
