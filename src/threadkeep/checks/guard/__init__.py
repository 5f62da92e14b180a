"""The hard rules, held by code: a model's text is checked a sentence at a time, before anyone sees it."""

from threadkeep.checks.guard.checking import Guard, Stopped
from threadkeep.checks.guard.grounds import Grounds

__all__ = ["Grounds", "Guard", "Stopped"]
