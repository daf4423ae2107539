"""The `recordmill` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would run only once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["recordmill", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
