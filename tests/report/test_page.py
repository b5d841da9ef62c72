"""The page, as headless Chromium shows it."""

import os
import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright

from robustkernel._report import fitted
from robustkernel._report.page import write_report

MARKUP = "</title><script>document.title='run'</script><img src=x>\"'&amp;{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. Any further request, and anything in the console, fails the test."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_report(report, width=1100):
        write_report(path, report)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert set(events) == {path.as_uri()}


def cells(page, section):
    rows = page.locator(f"#{section} tbody tr").all_text_contents()
    return [row.split() for row in rows]


def headings(page):
    return page.locator("h2").all_inner_texts()


def test_the_page_opens_with_findings_that_link_to_their_sections(show, make_report):
    page = show(make_report())
    assert headings(page) == [
        "Findings",
        "Scores",
        "Scores per class",
        "Confusion matrix",
        "Probabilities",
        "Suspect labels",
        "Flip rates",
        "View weights",
        "Notes on the data",
        "Settings to repeat this run",
    ]
    text = page.inner_text("#findings")
    assert "accuracy is 80.0% on 60 rows" in text
    assert "12 of 60 labels (20.0%) are worth checking" in text
    assert "“protein” carries 70% of the weight" in text
    assert "20% of true “cat” rows seem to be labelled “dog”" in text
    for link in page.locator("#findings a").all():
        assert page.locator(link.get_attribute("href")).is_visible()


def test_the_tables_hold_the_figures(show, make_report):
    page = show(make_report())
    assert cells(page, "scores")[0] == ["cat", "20", "80.0%", "80.0%", "80.0%"]
    assert cells(page, "confusion")[1] == ["dog", "0", "16", "4"]
    assert cells(page, "flips")[2] == ["eel", "20.0%", "0.0%", "80.0%"]
    assert cells(page, "views") == [["protein", "70.0%", "±", "5.0"], ["mrna", "30.0%", "±", "2.0"]]
    assert page.locator("#comparison td").all_inner_texts()[:3] == ["80.0%", "0.850", "0.707"]
    assert cells(page, "curves")[0] == ["cat", "33.3%", "0.850", "0.707"]
    # Each class finds 80% of its rows, and takes in 10% of the others.
    roc = page.locator("#curves polyline").first.get_attribute("points")
    assert roc.split() == ["0,200", "20,40", "200,0"]
    worst = page.locator("#suspects tbody tr").first.inner_text().split()
    assert worst == ["pets55", "eel", "cat", "0.120"]
    bar, fill = (page.locator(f"#views .{part}").first.bounding_box() for part in ("bar", "fill"))
    assert fill["width"] / bar["width"] == pytest.approx(0.7, abs=0.01)
    command = shlex.split(page.inner_text("#settings pre"))
    assert command == ["robustkernel", "fit", "my data.csv", "--target", "pets"]


def test_scores_that_chose_the_settings_are_not_called_accuracy(show, make_report):
    page = show(make_report(command="audit", evaluation=None))
    assert "did not measure accuracy" in page.inner_text("#findings")
    assert "80.0%" not in page.inner_text("#findings")
    assert "not an estimate of accuracy" in page.inner_text("#scores")


def test_sections_without_data_are_left_out(show, make_report):
    page = show(make_report(command="evaluate", audit=None, notes=()))
    scores = ["Scores", "Scores per class", "Confusion matrix", "Probabilities"]
    assert headings(page) == ["Findings", *scores, "Settings to repeat this run"]


def test_users_text_stays_text(show, make_report):
    page = show(make_report(classes=(MARKUP, "größe 猫", "c"), views=(MARKUP, "b"), text=MARKUP))
    assert page.locator("script, img").count() == 0
    assert page.title() == f"A model of “{MARKUP}” in {MARKUP}.csv"
    for section in page.locator("section").all():
        assert MARKUP in section.inner_text()
    assert "größe 猫" in page.inner_text("#confusion")


def test_invisible_characters_are_spelled_out(show, make_report):
    page = show(make_report(text="a\x1b[0m\u202eb\udce9"))
    assert page.inner_text("#notes li") == r"a\x1b[0m\u202eb\udce9"


@pytest.mark.parametrize("n_classes", [2, 12, 40])
def test_a_phone_does_not_scroll_sideways(show, make_report, n_classes):
    classes = [f"{'unbroken' * 12}{number}" for number in range(n_classes)]
    page = show(make_report(classes=classes, views=classes[:2], text="x" * 90), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_many_classes_and_suspects_keep_the_page_short(show, make_report):
    page = show(make_report(classes=[f"c{number}" for number in range(300)]))
    assert page.locator("#confusion tbody tr").count() == 30
    assert page.locator("#suspects tbody tr:visible").count() == 20
    page.click("#suspects .more > summary")
    assert page.locator("#suspects tbody tr:visible").count() == fitted.MAX_SUSPECTS
    assert "worst 1,000 of 1,200" in page.inner_text("#suspects")
