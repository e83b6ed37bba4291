"""The same as `mmncd train`."""

import sys

from mmncd.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
