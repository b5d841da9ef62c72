"""Every Python block of the README and the manual runs, top to bottom within its page.

A `text` block straight after one shows what it prints.
"""

import re
import textwrap
from decimal import Decimal
from pathlib import Path

import pytest
from matplotlib import pyplot

import robustkernel

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(
    r"^( *)```python\b[^\n]*\n(?P<code>.*?)^\1```(?:\s*^\1```text\n(?P<shown>.*?)^\1```)?",
    re.DOTALL | re.MULTILINE,
)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def reads_as(printed, shown):
    """The words are equal, and each number is within 5%, or within 1 in its last digit.

    Round-off differs between processors, and can move a few rows or a rounded weight.
    """
    ours, theirs = NUMBER.split(printed), NUMBER.split(shown)
    if [text.split() for text in ours[::2]] != [text.split() for text in theirs[::2]]:
        return False
    for got, expected in zip(map(Decimal, ours[1::2]), map(Decimal, theirs[1::2]), strict=True):
        last_digit = Decimal(10) ** expected.as_tuple().exponent
        if abs(got - expected) > max(abs(expected) / 20, last_digit):
            return False
    return True


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("found 55, weight 0.2", True),
        ("found  53, weight 0.3\n", True),
        ("found 50, weight 0.2", False),
        ("found 55, weight 0.4", False),
        ("found 55, weight -0.2", False),
        ("found 55, share 0.2", False),
        ("found 55, weight 0.2 1", False),
        ("", False),
    ],
)
def test_output_may_differ_by_round_off_alone(printed, same):
    assert reads_as(printed, "found 55, weight 0.2") == same


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    text, names = (ROOT / page).read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback give the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start("code")) + textwrap.dedent(block["code"])
        if "import torch" in code:
            pytest.importorskip("torch")
        exec(compile(code, ROOT / page, "exec"), names)
        printed = capsys.readouterr().out
        if block["shown"] is not None:
            assert reads_as(printed, block["shown"]), f"{page}'s example now prints:\n{printed}"
    pyplot.close("all")


def test_the_readme_shows_no_output_that_goes_unchecked():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    checked = [block for block in BLOCK.finditer(text) if block["shown"]]
    assert len(checked) == len(re.findall("```(?:text|console)", text)) > 0


def test_each_table_is_written_by_one_benchmark_and_included_once():
    def found(pattern, files):
        texts = (path.read_text(encoding="utf-8") for path in ROOT.glob(files))
        return sorted(name for text in texts for name in re.findall(pattern, text))

    tables = sorted(path.stem for path in ROOT.glob("docs/benchmarks/tables/*.md"))
    assert tables
    assert found(r'write_table\(\s*"(\w+)"', "benchmarks/*.py") == tables
    assert found(r'--8<-- "docs/benchmarks/tables/(\w+)\.md"', "docs/**/*.md") == tables


def test_the_api_page_covers_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^::: robustkernel\.(\w+)$", page, re.M)) == robustkernel.__all__


def test_the_citation_names_this_release():
    citation = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\nversion: {robustkernel.__version__}\n" in citation
