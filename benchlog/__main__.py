"""`python -m benchlog` is the `benchlog` command."""

import sys

from benchlog.cli import main

sys.exit(main())
