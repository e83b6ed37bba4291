"""The same as `mmncd test`."""

import sys

from mmncd.cli import main

if __name__ == "__main__":
    main(["test", *sys.argv[1:]])
