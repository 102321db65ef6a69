"""``python -m umccm`` is the ``umccm`` command."""

import sys

from umccm.cli import main

if __name__ == "__main__":
    sys.exit(main())
