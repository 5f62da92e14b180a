"""Reading and cleaning a file that someone has sent.

Each is read in a process of its own, so that a slow, huge or crashing one holds up no conversation, and its memory is
given back. What kind of file it is comes from its bytes, and never from the type that its sender claims.
"""

import json
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

MAX_MEGABYTES = 25
MAX_BYTES = MAX_MEGABYTES * 1_000_000
MAX_PAGES = 100
MAX_SECONDS = 30
"""Of CPU time, so that a busy machine refuses nothing that an idle one takes."""
_LONGEST_WAIT = 120
_PHOTO = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)

Reason = Literal["too_large", "too_many_pixels", "too_long", "damaged", "locked", "unknown"]


class Unreadable(Exception):
    """`limit` is the one that the file is past, if that is the reason."""

    def __init__(self, reason: Reason, limit: int = 0) -> None:
        self.reason = reason
        self.limit = limit


@dataclass(frozen=True)
class Cleaned:
    """A file as it is to be stored. `suffix` is the one that its name must end in."""

    data: bytes
    media_type: str
    suffix: str
    text: str = ""
    width: int = 0
    height: int = 0


def is_photo(data: bytes) -> bool:
    return bool(_PHOTO.match(data))


def read(data: bytes, suffix: str) -> Cleaned:
    """Read and clean a file, or raise `Unreadable`. `suffix` is that of its name, in lower case. Blocking."""
    if len(data) > MAX_BYTES:
        raise Unreadable("too_large", MAX_MEGABYTES)
    command = [sys.executable, "-P", "-m", __name__, suffix, str(MAX_SECONDS)]
    try:
        ended = subprocess.run(command, input=data, capture_output=True, timeout=_LONGEST_WAIT)
    except subprocess.TimeoutExpired:
        raise Unreadable("too_long", MAX_PAGES) from None
    if sys.platform != "win32" and ended.returncode == -signal.SIGPROF:
        raise Unreadable("too_long", MAX_PAGES)
    if ended.returncode == 1:  # No file causes this, so the installation is at fault.
        raise RuntimeError(ended.stderr.decode(errors="replace")[-1000:])
    if ended.returncode:
        raise Unreadable("damaged")
    heading, _, cleaned = ended.stdout.partition(b"\n")
    found = json.loads(heading)
    if "reason" in found:
        raise Unreadable(**found)
    return Cleaned(cleaned, **found)
