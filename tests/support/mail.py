"""A mail server on loopback."""

import asyncio
import ssl
import subprocess
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.server import free_port


def self_signed(folder):
    """A server's TLS context, with a certificate that nobody vouches for."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay".split()
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class MailServer:
    """It refuses any address that begins with "nobody". `answers` are its replies to the next emails."""

    def __init__(self, **options):
        self.emails, self.answers, self.pause = [], [], 0
        self._controller = Controller(self, "127.0.0.1", free_port(), ready_timeout=30, **options)
        self.settings = {
            "smtp_url": f"smtp://127.0.0.1:{self._controller.port}",
            "mail_from": "Larkspur <bot@shop.test>",
            "operator_emails": "desk@shop.test",
        }

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def to(self, address):
        return [each for each in self.emails if each["To"] == address]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.emails.append(message_from_bytes(envelope.content, policy=policy.default))
        await asyncio.sleep(self.pause)
        return self.answers.pop(0) if self.answers else "250 OK"
