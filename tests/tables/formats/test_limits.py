import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from robustkernel._tables.formats import limits
from robustkernel._tables.messages import InputError

# The caps are on what reading adds, since the cost of the imports varies.
CAPPED = """
import resource, sys, time
from pathlib import Path
import psutil
import robustkernel._tables.formats.excel
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table

Path("warm.csv").write_text("a,b\\n1,2\\n")
read_table(Path("warm.csv"), ReadOptions())
memory = psutil.Process().memory_info().vms + (300 << 20)
seconds = int(time.process_time()) + 15
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for name in sys.argv[1:]:
    try:
        print(list(read_table(Path(name), ReadOptions()).columns))
    except ValueError as error:
        print(error)
"""


def repeated(block, megabytes):
    return gzip.compress(block * (2**20 // len(block))) * megabytes


def workbook():
    book = openpyxl.Workbook()
    for row in [["x", "label"], *([n, "ab"[n % 2]] for n in range(3))]:
        book.active.append(row)
    return book


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_small_files_that_are_huge_inside_end_quickly_and_in_little_memory(tmp_path):
    (tmp_path / "line.csv.gz").write_bytes(repeated(b"1,", 60))
    (tmp_path / "columns.csv.gz").write_bytes(repeated(b"1,", 18))
    (tmp_path / "rows.csv.gz").write_bytes(repeated(b"1,2\n", 2000))
    book = workbook()
    for row in range(1, 5000):
        book.active.cell(row, 16384).number_format = "000"
    book.save(tmp_path / "formatted.xlsx")
    book.active["XFD5000"] = "stray"
    book.save(tmp_path / "corner.xlsx")
    expected = {
        "line.csv.gz": "line 1 is longer than the limit of 20,000,000 characters",
        "columns.csv.gz": "more than the limit of 1,000,000",
        "rows.csv.gz": "unpacks to more than the limit of 256 MiB",
        "formatted.xlsx": "['x', 'label']",
        "corner.xlsx": "reaches column XFD and row 5,000, past the limit",
    }
    command = [sys.executable, "-c", CAPPED, *expected]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, message in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert message in line


def test_archives_have_the_same_limit(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", b" " * (limits.MAX_UNPACKED_BYTES + 1))
    for name in ("a.xlsx", "a.ods", "a.npz", "a.csv.zip"):
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read((tmp_path / "packed").read_bytes(), name)


def test_a_large_file_that_packs_as_tables_do_passes(tmp_path):
    size, path = limits.MAX_UNPACKED_BYTES + 1, tmp_path / "a.csv.gz"
    path.write_bytes(bytes(size // 100))
    limits.check_stream(path, io.BytesIO(bytes(size)))
    path.write_bytes(bytes(size // 300))
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        limits.check_stream(path, io.BytesIO(bytes(size)))


def test_repeated_cells_in_an_ods_file(read, tmp_path):
    pytest.importorskip("odf")
    pd.DataFrame({"x": [1], "label": ["a"]}).to_excel(tmp_path / "small.ods", engine="odf")
    with (
        zipfile.ZipFile(tmp_path / "small.ods") as small,
        zipfile.ZipFile(tmp_path / "vast", "w") as vast,
    ):
        for name in small.namelist():
            data = small.read(name)
            for tag, repeat in [
                (b"row", b'rows-repeated="300000"'),
                (b"cell", b'columns-repeated="5000"'),
            ]:
                data = data.replace(
                    b"<table:table-" + tag, b"<table:table-" + tag + b" table:number-" + repeat
                )
            vast.writestr(name, data)
    with pytest.raises(InputError, match="spans too many rows and columns"):
        read((tmp_path / "vast").read_bytes(), "a.ods")
