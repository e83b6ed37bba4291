import re
from pathlib import Path

import pytest
from piles import KNOWN, rows, write_dinov2, write_frames, write_inputs

import mmncd
from mmncd import UserError, cli


def page():
    return Path("inspect.html").read_text("utf-8")


def test_class_folders_get_three_lines_and_a_sheet_for_each_class(capsys):
    write_inputs(".", count=3)
    Path("known/NA/a.mp4").touch()
    Path("known/NA/1.png").write_bytes(b"")
    cli.run(["inspect", "known"])
    assert capsys.readouterr().out.splitlines()[:3] == [
        "Read known as class folders.",
        "It has 12 images, of 4 classes: 001 (3), =<b>é, 猫 (3), NA (3), grey (3).",
        "Left out 1. NA/a.mp4: it is a video, so save its frames as images.",
    ]
    assert re.findall("<h2>(.*?) <small>", page()) == ["001", "=&lt;b&gt;é, 猫", "NA", "grey", "Left out"]
    assert page().count("<img") == 11
    assert "NA/1.png cannot be read: the file is empty" in page()


def test_boxes_are_counted_as_boxes_and_a_pile_is_shown_as_one(capsys):
    write_frames(".")
    found = mmncd.inspect("known.csv")
    assert (found["num_boxes"], found["num_images"], found["class_sizes"]) == (32, 8, dict.fromkeys(KNOWN, 8))
    assert mmncd.inspect("known.csv", pile=True)["class_sizes"] == {}
    cli.run(["inspect", "pile.csv"])
    assert "It has 36 boxes in 9 images.\nIt can only be a pile: pile.csv has no labelled" in capsys.readouterr().out
    assert page().count("<img") == 36
    with pytest.raises(UserError, match="no column sort"):
        mmncd.inspect("known.csv", label_column="sort")


def test_a_page_of_the_users_own_is_not_replaced():
    write_inputs(".", count=1)
    Path("inspect.html").write_text("mine")
    with pytest.raises(UserError, match="another --out"):
        mmncd.inspect("known")
    assert page() == "mine"


def test_discover_on_the_sample_says_what_it_read_first_and_lists_what_it_left_out(capsys):
    cli.run(["sample", "try"])
    with pytest.raises(UserError, match="not empty"):
        mmncd.sample("try")
    command = capsys.readouterr().out.partition("with: mmncd ")[2].split()
    Path("try/pile/a.CR2").touch()
    cli.run([*command, "--backbone", write_dinov2("tiny"), "--num-new", "3"])
    printed = capsys.readouterr()
    assert re.match(
        r"Read try/known as class folders.\n.* 7 classes.*\nRead try/pile .*\nIt has \d+ images", printed.out
    )
    assert "Left out 1. a.CR2: it is a camera's raw file" in printed.err
    assert [row["path"] for row in rows("try/found/skipped.csv")] == ["a.CR2"]
