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

KINDS = ("sqlite", "postgres", "redis")


def program(name):
    found = shutil.which(
        name, path=os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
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

    def start(self):
        self._process = subprocess.Popen(self._command(), **self._options)
        wait_until(self._is_up)

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait(30)

    def restart(self):
        self.stop()
        self.start()


class Postgres(_Database):
    stop_signal = signal.SIGINT  # Its fast shutdown, which does not wait for clients.

    def new_url(self):
        name = f"store{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _prepare(self):
        super()._prepare()
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"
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
    """Every row or key that a store holds about conversations, as bytes, read without Threadkeep."""
    if url.startswith("redis"):
        with redis.Redis.from_url(url) as client:
            read = {b"hash": client.hgetall, b"list": lambda key: client.lrange(key, 0, -1), b"string": client.get}
            keys = [key for key in client.scan_iter() if key.split(b":")[1] not in (b"format", b"secret", b"count")]
            return b"".join(key + repr(read.get(client.type(key), client.zcard)(key)).encode() for key in keys)
    connection = psycopg.connect(url) if url.startswith("postgres") else sqlite3.connect(url.removeprefix("sqlite:///"))
    with contextlib.closing(connection):
        tables = ("conversations", "messages", "derived", "labels", "records")
        return b"".join(
            repr(row).encode() for name in tables for row in connection.execute(f"SELECT * FROM threadkeep_{name}")
        )
