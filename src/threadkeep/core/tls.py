"""The certificate authorities that HTTP clients trust."""

import ssl
from functools import cache

import httpx2


@cache
def authorities() -> ssl.SSLContext:
    """The system's, or those in SSL_CERT_FILE. Left to itself, every client blocks for 20 ms to read them again."""
    return httpx2.create_ssl_context()
