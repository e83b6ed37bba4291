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

from mmncd.files.tables import read_names
from mmncd.listings.items import Item
from mmncd.project.batches import Batch
from mmncd.project.classes import Class, Classes
from mmncd.project.project import Project
from mmncd.project.settings import Findings, Settings
from mmncd.project.store import Store
from mmncd.views.report import render_report

MARKUP = '</script><b id="injected">"é, 猫'
TITLE = '<b id="injected">é'


@pytest.fixture
def show(browser, tmp_path):
    """Open a page offline. Any script error, or any request for another file, fails the test."""
    context = browser.new_context(offline=True)
    page, faults = context.new_page(), []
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
    context.close()
    assert faults == []


def report(sizes, side=16, skipped=(), warnings=()):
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
    classes = Classes(tuple(Class(label, is_new=label in new) for label in numbers))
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
    sizes = {"new_00": 20, "new_01": 9, "new_02": 5, "new_03": 1, MARKUP: 6}
    return report(sizes, skipped=[(MARKUP, "the file is empty")], warnings=["It has collapsed."])


def numbers(images):
    return images.evaluate_all(r"all => all.map(image => Number(image.alt.match(/(\d+)\.jpg/)[1]))")


def test_the_page_shows_the_result_and_keeps_names_as_text(show, small):
    page = show(small)
    assert page.inner_text("h1") == f"4 new classes in {TITLE}"
    assert all(text in page.inner_text("#top") for text in ["likely 2 to 5", "88%", "1 skipped", "It has collapsed."])
    card = page.locator(".card.new").first
    assert card.locator(".size").inner_text() == "20 images"
    assert card.locator(".nearest bdi").inner_text() == MARKUP
    assert numbers(card.locator(".typical img")) == list(range(10))
    assert numbers(card.locator(".doubtful img")) == [19, 18, 17, 16]
    assert card.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 16
    card.get_by_text("Show all 20").click()
    assert numbers(card.locator("img[alt$=jpg]:visible")) == list(range(20))
    assert page.locator(".card.known h3").all_text_contents() == [MARKUP]
    assert page.locator("#skipped td").all_inner_texts() == [MARKUP, "the file is empty"]
    assert page.locator("#injected").count() == 0


def test_the_map_shows_a_photo_on_hover_and_opens_it(show, small):
    page = show(small)
    assert page.locator("#map circle").count() == 41
    assert page.is_hidden("#preview")
    page.locator("#map circle").first.hover(force=True)
    assert page.is_visible("#preview img")
    assert page.inner_text("#preview b") == "new_00"
    assert page.inner_text("#preview bdi").startswith(MARKUP)
    dots = page.locator("#map circle").evaluate_all("all => all.map(dot => [dot.cx, dot.cy].map(c => c.baseVal.value))")
    assert pdist(dots).min() > 9, "a dot hides the centre of another"
    path = page.inner_text("#preview bdi")
    page.locator("#map circle").first.click(force=True)
    assert page.inner_text("#viewer .path") == path


def test_a_photo_opens_large_by_mouse_or_key_and_escape_closes_it(show, small):
    page = show(small)
    page.locator(".open").first.click()
    assert page.inner_text("#viewer .path") == f"{MARKUP}/0.jpg"
    assert page.locator("#viewer .large").bounding_box()["height"] > 500
    page.keyboard.press("Escape")
    assert page.is_hidden("#viewer")
    for key in ("ArrowDown", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#viewer .path") == f"{MARKUP}/6.jpg"


def test_two_tabs_keep_each_others_names(show, small):
    first = show(small)
    second = first.context.new_page()
    second.goto(first.url)
    first.locator("input").nth(0).fill("Caf\u00e9 au lait")
    second.locator("input").nth(1).fill("cafe\u0301\u00a0au lait")
    expect(first.locator("h1")).to_contain_text("3 new classes")
    first.reload()
    assert first.inner_text("#progress") == "2 of 4 named"


def test_enter_brings_the_next_field_into_view(show):
    page = show(report({"new_00": 200, "new_01": 200}))
    for button in page.locator(".more").all():
        button.click()
    page.locator("input").first.press("Enter")
    expect(page.get_by_label("Name for new_01")).to_be_in_viewport()
    expect(page.get_by_label("Name for new_01")).to_be_focused()


def test_names_merge_outlast_a_reload_and_come_back_unchanged(show, small, tmp_path):
    page = show(small)
    names = {"new_00": "=1+1", "new_01": MARKUP, "new_02": "=1+1"}
    page.locator("input").first.focus()
    for name in names.values():
        page.keyboard.insert_text(name)
        page.keyboard.press("Enter")
    page.reload()
    assert page.inner_text("#progress") == "3 of 4 named"
    assert page.inner_text("h1").startswith("2 new classes")
    assert page.locator(".merged:visible").all_text_contents() == [
        "Merged with new_02: 25 images in all",
        f"Joins the known class {MARKUP}",
        "Merged with new_00: 25 images in all",
    ]
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "names.csv")
    assert read_names(tmp_path / "names.csv", [*names, "new_03"]) == names
    assert "'=1+1" in (tmp_path / "names.csv").read_text(encoding="utf-8")
    assert show(report({"new_00": 3})).inner_text("#progress") == "0 of 1 named"


def test_a_phone_needs_no_sideways_scrolling(show, small):
    page = show(small)
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_pile_of_one_known_image(show):
    page = show(report({"cat": 1}))
    assert page.inner_text("h1").startswith("No new classes")
    assert page.is_disabled("#save")


def test_15_000_images_in_1000_classes_are_sampled_to_under_15_mb(show):
    sizes = {f"new_{i:03}": 14 for i in range(1000)} | {f"known {i}": 1 for i in range(1000)}
    html = report(sizes, side=144, skipped=[(f"{n:200}", "the file is empty") for n in range(5000)])
    assert len(html.encode()) < 15_000_000
    assert "a sample of" in show(html).inner_text("aside h2")
