import gc
import os
import shutil

import pytest
from hypothesis import settings

# Tests run side by side, and threads that fight for a core are very slow. This precedes the import of torch.
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(20_000)  # at the default of 700, the collector keeps walking the objects of the imported libraries

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
pytest.register_assert_rewrite("helpers")


def pytest_runtest_setup(item):
    import torch

    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True, scope="module")
def short_collections():
    """MMEngine collects garbage for every data set. That need not walk the libraries, nor what earlier tests left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path_factory, monkeypatch):
    """Default work directories and shared stages go under the current folder, and so does the feature cache."""
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("cwd"))
    monkeypatch.setenv("MMNCD_CACHE", str(folder / "cache"))


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        (pytest.fail if os.environ.get("MMNCD_REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
