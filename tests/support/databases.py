"""Real Postgres and Redis servers, on loopback, in folders of their own."""

import contextlib
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.server import free_port, wait_until
from threadkeep import ThreadkeepError

KINDS = ("sqlite", "postgres", "redis")


def program(name):
    found = shutil.which(
        name,
        path=os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"], "/usr/sbin"]),
    )
    return found or pytest.skip(f"{name} is not installed")


class _Database:
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="threadkeep-")), free_port()
        self._numbers = itertools.count(1)
        self._prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _prepare(self):
        self._options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": self.folder}

    def _leave_root(self):
        """Postgres and PgBouncer refuse to run as root."""
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"

    def start(self):
        self._process = subprocess.Popen(self._command(), **self._options)
        wait_until(self._is_up)

    @property
    def process_id(self):
        return self._process.pid

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait(30)

    @contextlib.contextmanager
    def frozen(self):
        """The server and its children are stopped, while the kernel goes on accepting their connections."""
        ids = [self._process.pid]
        os.kill(ids[0], signal.SIGSTOP)
        try:
            children = subprocess.run([program("pgrep"), "-P", str(ids[0])], capture_output=True).stdout
            ids += map(int, children.split())
            for id in ids:
                os.kill(id, signal.SIGSTOP)
            yield
        finally:
            for id in reversed(ids):
                os.kill(id, signal.SIGCONT)

    def restart(self):
        self.stop()
        self.start()


class Postgres(_Database):
    stop_signal = signal.SIGINT  # Its fast shutdown, which does not wait for clients.

    def new_url(self, encoding="UTF8"):
        name = f"store{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _prepare(self):
        super()._prepare()
        self._leave_root()
        subprocess.run(
            [program("initdb"), "-N", "-E", "UTF8", "--no-locale", "-U", "tests", "data"], check=True, **self._options
        )

    def _command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def _is_up(self):
        try:
            return psycopg.connect(self._url("postgres")).close() is None
        except psycopg.OperationalError:
            return False


class PgBouncer(Postgres):
    """A pooler in transaction mode, with two sessions to share among all its clients."""

    stop_signal = signal.SIGTERM

    def __init__(self, postgres):
        self._postgres = postgres

    def new_url(self):
        return self._url(self._postgres.new_url().rpartition("/")[2])

    def _prepare(self):
        _Database._prepare(self)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=tests\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        self._leave_root()

    def _command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]


class Redis(_Database):
    def new_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def _command(self):
        lasting = ["--appendonly", "yes", "--appendfsync", "always"]
        return [
            program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--databases",
            "999",
            *lasting,
        ]

    def _is_up(self):
        try:
            with redis.Redis(port=self.port, retry=None) as client:
                return client.ping()
        except redis.RedisError:
            return False


def contents(url):
    """Every row or key that a store holds about conversations, as bytes, read without Threadkeep.

    The id of its bot is left out, and so are the marks of erasures, which are only hashes.
    """
    if url.startswith("redis"):
        with redis.Redis.from_url(url) as client:
            read = {b"hash": client.hgetall, b"list": lambda key: client.lrange(key, 0, -1), b"string": client.get}
            keys = [key for key in client.scan_iter() if key.split(b":")[1] not in (b"format", b"secret", b"count")]
            kept = (b"owner:", b"erased:")
            keys = [key for key in keys if not key.removeprefix(b"threadkeep:record:").startswith(kept)]
            if all(member.startswith(kept) for member in client.zrange("threadkeep:records:all", 0, -1)):
                keys = [key for key in keys if key != b"threadkeep:records:all"]
            return b"".join(key + repr(read.get(client.type(key), client.zcard)(key)).encode() for key in keys)
    connection = psycopg.connect(url) if url.startswith("postgres") else sqlite3.connect(url.removeprefix("sqlite:///"))
    with contextlib.closing(connection):
        tables = (
            "conversations",
            "messages",
            "derived",
            "labels",
            "words",
            "records WHERE kind NOT IN ('owner', 'erased')",
        )
        return b"".join(
            repr(row).encode() for name in tables for row in connection.execute(f"SELECT * FROM threadkeep_{name}")
        )


async def unavailable(*_):
    """Put it in place of one of a store's methods."""
    raise ThreadkeepError("store_unavailable")
