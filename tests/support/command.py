"""Running `threadkeep` in this process."""

import contextlib
import io
import sys
from types import SimpleNamespace
from unittest.mock import patch

from threadkeep.cli import main


def threadkeep(*arguments):
    """What it printed, and how it ended: `code` is 0, a number, or the one line of a refusal."""
    output = io.StringIO()
    with patch.object(sys, "argv", ["threadkeep", *map(str, arguments)]), contextlib.redirect_stdout(output):
        try:
            main()
        except SystemExit as ending:
            return SimpleNamespace(code=ending.code or 0, output=output.getvalue())
    raise AssertionError("a command always ends in an exit")
