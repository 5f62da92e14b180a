"""A mailbox over IMAP. Every call blocks, so make it off the event loop, and one at a time."""

import contextlib
import ssl
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from imapclient import SEEN, IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from threadkeep.conversations.sending import NotSent
from threadkeep.core.conversation import now

SECONDS = 30
MAX_BYTES = 40_000_000
"""How much of an email is read. Its text comes before its attachments."""
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Mailbox:
    """It connects as it is made. Its calls raise `NotSent`."""

    def __init__(self, url: str) -> None:
        server = urlsplit(url)
        folder = unquote(server.path.strip("/")) or "INBOX"
        tls = ssl.create_default_context()
        with _reaching():
            is_imaps = server.scheme == "imaps"
            self._client = IMAPClient(server.hostname, server.port, ssl=is_imaps, ssl_context=tls, timeout=SECONDS)
            try:
                if not is_imaps and server.hostname not in _THIS_MACHINE:
                    with _unless_refused("offers no STARTTLS, and a password never crosses the network in the clear"):
                        self._client.starttls(tls)
                with _unless_refused("refused the user or password"):
                    self._client.login(unquote(server.username or ""), unquote(server.password or ""))
                with _unless_refused(f"has no folder {folder}"):
                    status = self._client.select_folder(folder)
            except BaseException:
                self.close()
                raise
            self.validity: int = status[b"UIDVALIDITY"]
            """When this changes, the server has numbered the emails afresh."""
            self.next_uid: int = status.get(b"UIDNEXT") or max(self.since(1), default=0) + 1

    def recently_unread(self) -> list[int]:
        with _reaching():
            return sorted(self._client.search(["UNSEEN", "SINCE", (now() - timedelta(days=1)).date()]))

    def since(self, uid: int) -> list[int]:
        """The emails from this one on. A range that ends in * always holds the newest, even if that is older."""
        with _reaching():
            self._client.noop()
            return sorted(each for each in self._client.search(["UID", f"{uid}:*"]) if each >= uid)

    def fetch(self, uid: int) -> tuple[bytes, bool]:
        """The email, which is empty if it is gone, and whether anyone has read it. It is not marked as read."""
        with _reaching():
            found = self._client.fetch([uid], ["FLAGS", f"BODY.PEEK[]<0.{MAX_BYTES}>"]).get(uid, {})
        return found.get(b"BODY[]<0>") or found.get(b"BODY[]") or b"", SEEN in found.get(b"FLAGS", ())

    def mark_read(self, uid: int) -> None:
        with _reaching():
            self._client.add_flags([uid], [SEEN])

    def close(self) -> None:
        """This one does not block, and ends a call that is waiting."""
        with contextlib.suppress(OSError):
            self._client.shutdown()


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError:
        hint = "the certificate of the server in THREADKEEP_IMAP_URL is not trusted: see SSL_CERT_FILE"
        raise NotSent("sign_in_refused", hint) from None
    except (OSError, IMAPClientError) as error:
        raise NotSent("unreachable", f"the mailbox cannot be reached: {type(error).__name__}") from None


@contextlib.contextmanager
def _unless_refused(what: str) -> Iterator[None]:
    try:
        yield
    except IMAPClientError as error:
        if isinstance(error, IMAPClientAbortError) or "UNAVAILABLE" in str(error):
            raise
        raise NotSent("sign_in_refused", f"the server in THREADKEEP_IMAP_URL {what}") from None
