"""The process that reads one file: it takes the bytes, and gives a line of JSON followed by the cleaned bytes."""

import contextlib
import json
import signal
import sys

from threadkeep.attachments import Cleaned, Unreadable, is_photo

MAX_MEMORY = 1_500_000_000


def main(suffix: str, seconds: str) -> None:
    if sys.platform != "win32":
        import resource

        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    data = b""
    try:
        found = vars(_cleaned(sys.stdin.buffer.read(), suffix))
        data = found.pop("data")
    except Unreadable as refusal:
        found = vars(refusal)
    except ImportError:
        raise
    except Exception:  # A damaged file can raise nearly anything.
        found = vars(Unreadable("damaged"))
    sys.stdout.buffer.write(json.dumps(found).encode() + b"\n" + data)


def _cleaned(data: bytes, suffix: str) -> Cleaned:
    if is_photo(data):
        from threadkeep.attachments import photos

        return photos.cleaned(data)
    from threadkeep.attachments import documents

    return documents.cleaned(data, suffix)


if __name__ == "__main__":
    main(*sys.argv[1:])
