"""Entry point of `python -m ser_core.cli`."""

import sys

from ser_core.cli import main

if __name__ == "__main__":
    sys.exit(main())
