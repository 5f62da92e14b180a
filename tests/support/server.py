"""`threadkeep serve` in a process of its own, on loopback."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection

import httpx2

from threadkeep.core.tls import authorities

API_KEY = "the-owners-key-for-tests"
COMMAND = (sys.executable, "-m", "threadkeep.cli")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def environment(**settings):
    """Our environment with no key, and no setting but the cache and these (`ttl="3s"` is THREADKEEP_TTL)."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("THREADKEEP_", "OPENAI_", "ANTHROPIC_"))}
    clean |= {k: v for k, v in os.environ.items() if k == "THREADKEEP_CACHE_DIR"}
    return clean | {
        k if k.isupper() else f"THREADKEEP_{k.upper()}": str(v) for k, v in settings.items() if v is not None
    }


class Server:
    """`with Server(folder, provider) as server:` serves a bot from `folder`, where its SQLite file and log also go."""

    def __init__(
        self, folder, provider=None, *, bot="shop", workers=1, port=None, command=(*COMMAND, "serve"), **settings
    ):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder, self._log = folder, folder / f"server-{self.port}.log"
        self._command = [*command, str(bot), "--port", str(self.port), "--workers", str(workers)]
        model = {"model": "compatible:fake", "model_url": provider.url} if provider else {}
        self._environment = environment(**{**model, "api_key": API_KEY, "rate_limit": "off", **settings})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self, seconds=90):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._folder, env=self._environment, stdout=log, stderr=log
            )
        try:
            wait_until(self._is_up, seconds)
        except BaseException:
            self.stop()  # To kill it outright would leave its workers running.
            raise
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def sign_in_link(self):
        return re.findall(r"http\S+#signin=\S+", self.output)[-1]

    def client(self, user=None, **options):
        """An async client with the owner's key, acting for `user` if one is given."""
        headers = {"Authorization": f"Bearer {API_KEY}"} | ({"Threadkeep-User": user} if user else {})
        return httpx2.AsyncClient(
            base_url=self.url, headers=headers, verify=authorities(), **{"timeout": 60, **options}
        )

    def _is_up(self):
        assert self.process.poll() is None, self.output
        try:
            with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
        except OSError:
            return False
