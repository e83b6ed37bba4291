"""`mmncd review`: a real server, and real Chromium."""

import io
import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import torch
from helpers import FIXTURES
from PIL import Image
from piles import NOVEL, discover_tiny, labels_in, report_in, write_dinov2, write_frames, write_images
from playwright.sync_api import expect

import mmncd
from mmncd import UserError
from mmncd.apis.review import review
from mmncd.project.store import Store

MARKUP = '<b id="injected">猫'
expect.set_options(timeout=60_000)


@pytest.fixture
def serve(in_a_folder_of_its_own):
    """Start a server on out/, and return its process and address."""
    with ExitStack() as stack:

        def serve():
            command = [sys.executable, "-m", "mmncd", "review", "out", "--no-browser"]
            server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(server.kill)
            return server, next(line for line in server.stdout if "http://" in line).split()[-1]

        yield serve


@pytest.fixture
def visit(browser):
    """Open an address in a window of its own. A script error fails the test."""
    contexts, faults = [], []

    def visit(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def card(page, label):
    return page.locator(f'.card[data-label="{label}"]')


def has_size(page, label, size):
    expect(card(page, label).locator(".size")).to_have_text(f"{size} image{'s' * (size != 1)}")


def saved():
    project = Store(Path("out")).load()
    labels = zip(project.batches.paths, (project.classes.titles[number] for number in project.ids), strict=True)
    return dict(list(labels)[project.batches.num_known :])


def test_a_review_at_a_desk(serve, visit):
    write_images("known/grey/wrong", NOVEL["pink"], 1, seed=3)
    discover_tiny(num_new=3)
    server, address = serve()
    page, other_tab = visit(address), visit(address)

    # A photo, its neighbours, and a known photo with a wrong label.
    card(page, "new_00").locator(".open").first.click()
    expect(page.locator("#viewer .path")).to_contain_text("yellow/")
    expect(page.locator(".neighbours small")).to_have_text(["new_00"] * 8)
    page.keyboard.press("Escape")
    expect(page.locator("#suspects small").last).to_have_text("grey, or new_02?")
    page.locator("#suspects .open").press("m")
    page.locator("#picker .option").first.wait_for()
    page.keyboard.press("Enter")
    expect(page.locator("#suspects")).to_be_hidden()

    # By keyboard into a fresh class, by mouse into junk, and back.
    card(page, "new_00").locator(".open").first.focus()
    for key in ("Space", "ArrowRight", "ArrowRight", "Shift+Space", "m"):
        page.keyboard.press(key)
    page.locator("#picker input").fill(MARKUP)
    page.keyboard.press("Enter")
    has_size(page, "new_03", 3)
    card(page, "new_01").locator(".tick").first.click()
    card(page, "new_01").locator(".open").nth(1).click()
    page.locator("#selection").get_by_text("Junk").click()
    has_size(page, "Junk", 2)
    assert list(saved().values()).count("") == 2, "it is on disk once it shows"
    page.keyboard.press("Control+z")
    has_size(page, "new_01", 10)

    # Whole classes, from two tabs.
    page.locator("#merges p", has_text=MARKUP).get_by_text("Merge").click()
    has_size(page, "new_00", 12)
    page.get_by_label("Name for new_01").focus()
    other_tab.get_by_label("Name for new_01").fill("cyan")
    other_tab.keyboard.press("Enter")
    expect(page.get_by_label("Name for new_01")).to_have_value("cyan")
    card(page, "new_01").get_by_text("Merge…").click()
    page.locator("#picker .option", has_text="new_02").click()
    has_size(page, "new_02", 18)
    card(page, "new_02").get_by_text("Split").click()
    has_size(page, "new_04", 10)
    page.locator("#count input").fill("2")
    expect(page.locator("#toast")).to_contain_text("Classes with a name stay")
    page.locator("#count input").fill("4")
    expect(page.locator("h1")).to_contain_text("4 new classes")
    page.click("#undo")
    expect(page.locator("h1")).to_contain_text("3 new classes")
    assert page.locator("#injected").count() == 0

    # An edit to the table shows, and a later answer in the page outranks it.
    table = Path("out/assignments.csv")
    table.write_text(table.read_text("utf-8-sig").replace("001/0.png,001", "001/0.png,grey"), "utf-8-sig")
    has_size(page, "grey", 1)
    card(page, "grey").locator(".open").first.press("x")
    has_size(page, "Junk", 1)
    assert saved()["deep/er/001/0.png"] == ""

    # A name that is still being typed outlasts a reload, and everything outlasts a kill and an overwrite.
    page.get_by_label("Name for new_04").fill("teal")
    page.reload()
    expect(page.get_by_label("Name for new_04")).to_have_value("teal")
    server.kill()
    server.wait()
    page.click("#learn")
    expect(page.locator("#toast")).to_contain_text("The server has stopped")
    before = saved()
    mmncd.discover("known", "pile", "out", backbone="tiny", overwrite=True)
    assert labels_in() == before
    assert (before["cyan/0.png"], before["yellow/0.png"]) == ("teal", MARKUP)


def test_questions_and_learning_on_a_phone(serve, visit):
    write_images("pile/yellow", NOVEL["yellow"], 130)
    discover_tiny(num_new=1)
    page = visit(serve()[1], viewport=dict(width=320, height=640), has_touch=True, is_mobile=True)
    size = list(saved().values()).count("new_00")
    card(page, "new_00").get_by_text(f"Show all {size}").tap()
    expect(card(page, "new_00").locator(".all .tile")).to_have_count(120)
    card(page, "new_00").get_by_text("Show more").tap()
    expect(card(page, "new_00").locator(".all .tile")).to_have_count(size)
    card(page, "new_00").locator(".all .tick").first.tap()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator("#selection").get_by_text("Confirm").tap()
    expect(card(page, "new_00").locator(".all .answered")).to_have_count(1)

    page.tap("#ask")
    asked = []
    while not {"cyan", "pink"} <= set(asked):
        expect(page.locator("#question .soft")).to_contain_text(f"{len(asked)} answer")
        asked.append(Path(page.inner_text("#question .path")).parent.name)
        is_unnamed = asked[-1] in ("cyan", "pink") and asked.count(asked[-1]) == 1
        page.keyboard.press("n" if is_unnamed else "1")
        assert len(asked) < 8
    expect(page.locator("#question .soft")).to_contain_text(f"{len(asked)} answer")
    page.locator("#question").get_by_text("Learn").tap()
    expect(page.locator("#moves h2")).to_contain_text("Learning moved")
    by_colour = {(Path(path).parent.name, label) for path, label in labels_in().items()}
    assert len(by_colour) == len({label for _, label in by_colour}) == 4
    assert mmncd.NCDInferencer("out")("pile/pink/3.png")[0]["pred_class"] == labels_in()["pink/3.png"]
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_it_answers_only_its_own_page_and_serves_only_the_results_images(serve):
    shutil.copytree(FIXTURES / "discovery_v1", ".", dirs_exist_ok=True)
    Path("result").rename("out")
    address = urlsplit(serve()[1])

    def request(path, query=address.query, body=None, **headers):
        connection = HTTPConnection(address.hostname, address.port)
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", f"{path}?{query}", body and json.dumps(body), headers)
        return connection.getresponse()

    assert address.hostname == "127.0.0.1"
    assert Image.open(io.BytesIO(request("/images/0").read())).format == "JPEG"
    assert request("/", Host="localhost:9").status == 200, "a tunnel may use another port"
    move = dict(rows=[9], to="junk it")
    for refused in [
        request("/", query=""),
        request("/thumbnails/0", query="token=%C3%A9"),
        request("/", Host=f"example.org:{address.port}"),
        request("/actions/move", body=move, Origin="http://localhost:9"),
        request("/actions/move", query="token=wrong", body=move),
    ]:
        assert refused.status == 403
    assert {request(path).status for path in ("/images/18", "/images/../summary.json", "/summary.json")} == {404}
    assert {
        request("/actions/move", body=body).status for body in (dict(rows=[-1], to=0), dict(rows=[0], to=9), [1])
    } == {400}
    assert {request(f"/actions/{name}", body=move).status for name in ("view", "_save", "nothing")} == {404}
    assert request("/actions/undo", body=dict(version=5)).status == 409
    assert not Store(Path("out")).load().answers
    assert request("/actions/move", body=move, Origin=f"http://{address.netloc}").status == 200
    assert saved()["cyan/0.png"] == "junk it"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_other_commands_work_while_the_page_is_open_and_all_files_agree_once_it_stops(serve, visit, number):
    discover_tiny()
    server, address = serve()
    page = visit(address)
    page.get_by_label("Name for new_01").fill("cyan")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("1 of 3 named")
    write_images("later", NOVEL["cyan"], 3, seed=7)
    mmncd.predict("out", "later", "later.csv")
    assert set(labels_in("later.csv").values()) == {"cyan"}
    mmncd.refit("out", add="later")
    has_size(page, "new_01", 13)
    stale = page.request.post(f"{address.replace('?', 'actions/move?')}&edition=0", data=dict(rows=[40], to=0))
    assert (stale.status, "nothing was changed" in stale.text()) == (409, True)
    Path("later").rename("unplugged")
    page.get_by_label("Name for new_02").fill("cyan")
    page.keyboard.press("Enter")
    has_size(page, "new_01", 21)
    server.send_signal(number)
    assert server.wait() == 0
    assert "Every change is saved." in server.stdout.read()
    assert list(labels_in().values()).count("cyan") == 21
    assert json.loads(Path("out/summary.json").read_bytes())["cluster_sizes"] == {"new_00": 12, "cyan": 21}
    assert report_in()["summary"]["cluster_sizes"] == {"new_00": 12, "cyan": 21}
    assert set(torch.load("out/model.pth")["names"][4:]) == {"new_00", "cyan"}

    page = visit(serve()[1])
    expect(page.locator("#warnings")).to_contain_text("later are not there")
    page.click("#undo")
    has_size(page, "new_02", 8)


def test_a_port_in_use_is_named():
    shutil.copytree(FIXTURES / "discovery_v1/result", "out")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="another --port"):
        review("out", port=taken.getsockname()[1])


def test_a_box_shows_as_its_crop_and_opens_within_its_frame(serve, visit):
    boxes = write_frames(".")
    mmncd.discover("known.csv", "pile.csv", "out", backbone=write_dinov2("tiny"), num_new=3)
    for address in (Path("out/report.html").resolve().as_uri(), serve()[1]):
        page = visit(address)
        card(page, "new_00").locator("img").first.click()
        path, x, y, width, height = list(boxes)[page.evaluate("viewer.row") - 32]
        expect(page.locator("#viewer .path")).to_have_text(path)
        size = "image => image.decode().then(() => [image.naturalWidth, image.naturalHeight])"
        assert page.locator("#viewer .large").evaluate(size) == [width, height]
        frame = page.locator("#viewer .frame")
        expect(frame).to_have_attribute("width", "1600")
        colour = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
        assert frame.evaluate(colour, [(x + width) * 1600 / 120, (y + 5) * 1600 / 120]) == [255, 214, 10, 255]
