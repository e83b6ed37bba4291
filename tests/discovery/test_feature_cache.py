import subprocess
import sys
from pathlib import Path

from mmncd.embedding.cache import open_cache

WRITER = """
import sys, numpy as np
from mmncd.embedding.cache import open_cache
with open_cache("test") as cache:
    for start in range(0, int(sys.argv[1]), 10):
        cache.add((b"%d" % i, np.full(2000, i), b"thumbnail") for i in range(start, start + 10))
        print(start, flush=True)
"""


def test_runs_share_the_cache_and_a_killed_one_leaves_it_whole(monkeypatch):
    monkeypatch.setenv("MMNCD_CACHE", str(Path.cwd()))
    killed, *others = [
        subprocess.Popen([sys.executable, "-c", WRITER, count], stdout=subprocess.PIPE)
        for count in ("10000", "300", "300")
    ]
    killed.stdout.readline()
    killed.kill()
    for process in (killed, *others):
        process.communicate()
    assert [process.returncode for process in others] == [0, 0]
    with open_cache("test") as cache:
        assert all(cache.features(b"%d" % i).tolist() == [i] * 2000 for i in range(300))
    with open_cache("another backbone") as cache:
        assert b"0" not in cache
