"""The report, in real Chromium."""

import io
from collections import Counter
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

from mmncd import UserError
from mmncd.files.tables import read_names
from mmncd.listings.items import Item
from mmncd.project.batches import Batch
from mmncd.project.classes import Class, Classes
from mmncd.project.corrections import with_names
from mmncd.project.project import Project
from mmncd.project.settings import Findings, Settings
from mmncd.project.store import Store
from mmncd.views.report import render_report

MARKUP = '</script><b id="injected">"é, 猫'
SIZES = {"new_00": 70, "new_01": 9, "new_02": 5, "new_03": 1, MARKUP: 6}
TITLE = '<b id="injected">é'


@pytest.fixture(scope="module")
def window(browser):
    """A window is dear to open, and a tab is not. The empty tab keeps it open."""
    return browser.new_context(offline=True).new_page().context


@pytest.fixture
def show(window, tmp_path):
    """Open a page offline. Any script error, or any request for another file, fails the test."""
    page, faults = window.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on(
        "request",
        lambda r: r.url.startswith(("data:", "blob:")) or r.is_navigation_request() or faults.append(r),
    )

    def show(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    page.evaluate("localStorage.clear()")
    page.close()
    assert faults == []


def report(sizes, side=16, skipped=(), warnings=(), names=()):
    """A report on noise, the least compressible of photos. Confidence falls with the index."""
    rng = np.random.default_rng(0)
    labels = list(Counter(sizes).elements())
    new = [label for label in sizes if label.startswith("new_")]
    known = list(dict.fromkeys(["absent", MARKUP, *(label for label in sizes if label not in new)]))
    webp = io.BytesIO()
    Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).save(webp, "WEBP")
    numbers = {label: number for number, label in enumerate(known + new)}
    ids = np.array([numbers[label] for label in known + labels])
    points = rng.normal(size=(len(numbers), 8))[ids] + 0.1 * rng.normal(size=(len(ids), 8))
    paths = [Item(f"{MARKUP}/{index}.jpg") for index in range(len(labels))]
    keys, start = [b"%d" % row for row in range(len(ids))], len(known)
    classes = Classes(tuple(Class(label, dict(names).get(label, ""), label in new) for label in numbers))
    nearest = [(numbers[label], numbers[MARKUP]) for label in new]
    findings = Findings(f"run-{len(labels)}", 0.875, [2, 5], warnings, nearest)
    project = Project(classes=classes, settings=Settings(fingerprint="00"), findings=findings).with_batches(
        Batch(Path("/known"), [Item("k.png")] * start, keys[:start], labels=range(start)),
        Batch(Path("/", TITLE), paths, keys[start:], skipped),
    )
    project = project.guess(np.arange(start, len(ids)), id=ids[start:], confidence=np.linspace(1, 0, len(labels)))
    with TemporaryDirectory() as folder:
        with (store := Store(Path(folder))).images("00") as images:
            images.add(zip(keys, points, repeat(webp.getvalue()), strict=False))
        return render_report(store, project)


@pytest.fixture(scope="module")
def small():
    return report(SIZES, skipped=[(MARKUP, "the file is empty")], warnings=["It has collapsed."])


def numbers(part):
    """Of its photos, which follow two known ones."""
    return part.locator(".open").evaluate_all("all => all.map(open => open.dataset.row - 2)")


def test_the_page_shows_the_result_and_keeps_names_as_text(show, small):
    page = show(small)
    assert page.inner_text("h1") == f"4 new classes in {TITLE}"
    assert all(text in page.inner_text("main") for text in ["likely 2 to 5", "88%", "1 skipped", "It has collapsed."])
    card = page.locator("#new .card").first
    assert card.locator(".size").inner_text() == "70 photos"
    assert card.locator(".nearest bdi").inner_text() == MARKUP
    assert numbers(card.locator(".typical")) == list(range(10))
    assert numbers(card.locator(".doubtful")) == [69, 68, 67, 66]
    assert card.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 16
    card.get_by_text("Show all 70").click()
    card.get_by_text("Show more").click()
    assert numbers(card) == list(range(70))
    assert page.locator("#old h3").all_text_contents() == [MARKUP]
    assert page.locator("#skipped td").all_inner_texts() == [MARKUP, "the file is empty"]
    page.get_by_label("Confidence").select_option("0-50")
    expect(card.locator(".size")).to_have_text("24 of 70 photos")
    assert page.locator("#injected").count() == 0


def test_a_photo_opens_from_the_map_or_by_key_and_back_closes_it(show, small):
    page = show(small)
    dots = np.array(page.evaluate("state.view.places"))
    assert len(dots) == 91
    assert pdist(dots[:, 1:]).min() > 0.009, "a dot hides the centre of another"
    _, x, y = dots[dots[:, 0] == 2][0] * (svg := page.locator("#map svg")).bounding_box()["width"]
    page.add_style_tag(content=".caption { display: none }")
    svg.hover(position=dict(x=x, y=y), force=True)
    assert page.inner_text("#preview b") == "new_00"
    page.mouse.down()
    page.mouse.up()
    assert page.inner_text("#viewer .path") == f"{MARKUP}/0.jpg"
    assert page.locator("#viewer .large").bounding_box()["height"] > 500
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    page.locator(".open").first.focus()
    for key in ("ArrowDown", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#viewer .path") == f"{MARKUP}/6.jpg"


def test_typed_names_are_drafts_that_outlast_a_reload_and_come_back_unchanged(show, small, tmp_path):
    page = show(small)
    other = page.context.new_page()
    other.goto(page.url)
    names = {"new_00": "=1+1", "new_01": MARKUP, "new_02": "=1+1"}
    page.locator("input").first.focus()
    for name in names.values():
        page.keyboard.insert_text(name)
        page.keyboard.press("Enter")
    expect(page.get_by_label("Name for new_03")).to_be_focused()
    expect(page.get_by_label("Name for new_03")).to_be_in_viewport()
    expect(other.get_by_label("Name for new_02")).to_have_value("=1+1")
    page.reload()
    expect(page.locator(".draft bdi")).to_have_text(["new_02", MARKUP, "new_00"])
    assert page.inner_text("h1").startswith("4 new classes"), "the report shows the project, which has no such names"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file := tmp_path / "names.csv")
    assert read_names(file, [*names, "new_03"]) == names
    assert "'=1+1" in file.read_text(encoding="utf-8")

    # The project gives a class a name. Neither the browser's draft nor the saved file overrides it.
    classes = Classes(tuple(map(Class, [*names, "new_03"])))
    assert with_names(classes, file, "run-91").titles[:3] == list(names.values())
    with pytest.raises(UserError, match="named 'cat' since that report"):
        with_names(classes.rename({1: "cat"}), file, "run-91")
    page = show(report(SIZES, names={"new_01": "cat"}))
    expect(page.get_by_label("Name for new_01")).to_have_value("cat")
    expect(page.locator(".draft")).to_have_count(2)


def test_a_pile_of_one_known_image_on_a_phone(show):
    page = show(report({"cat": 1}))
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.inner_text("h1").startswith("No new classes")
    assert page.is_disabled("#save")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_15_000_images_in_1000_classes_are_sampled_to_under_15_mb(show):
    sizes = {f"new_{i:03}": 14 for i in range(1000)} | {f"known {i}": 1 for i in range(1000)}
    html = report(sizes, side=144, skipped=[(f"{n:200}", "the file is empty") for n in range(5000)])
    assert len(html.encode()) < 15_000_000
    page = show(html)
    assert "a sample of" in page.inner_text("#map h2")
    page.get_by_label("Name for new_059").press("Enter")
    expect(page.get_by_label("Name for new_060")).to_be_focused()
