"""A stand-in for your order system: the sample data, with changes kept in `retail.db` in the server's folder."""

import datetime as dt
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

Order = dict[str, Any]

_SAMPLE = json.loads(Path(__file__).with_name("sample.json").read_text("utf-8"))
# `threadkeep test` names an empty folder here for each scripted conversation, so that it changes no real order.
_FILE = Path(os.environ.get("THREADKEEP_TEST_DIR", "."), "retail.db").resolve()

CUSTOMERS: dict[str, dict[str, str]] = _SAMPLE["customers"]


def of(customer: str) -> list[Order]:
    changed = dict(_query("SELECT order_id, value FROM orders"))
    theirs = (order for order in _SAMPLE["orders"] if order["customer"] == customer)
    return [json.loads(changed.get(order["order_id"]) or json.dumps(_dated(order))) for order in theirs]


def save(order: Order) -> None:
    _query("REPLACE INTO orders VALUES (?, ?)", order["order_id"], json.dumps(order))


def file_claim(order_id: str, name: str, photo: bytes) -> None:
    _query("INSERT INTO claims VALUES (?, ?, ?)", order_id, name, photo)


def _dated(order: Order) -> Order:
    since = dt.datetime.now(dt.UTC).date() - dt.timedelta(order["days_ago"])
    return {"order_id": order["order_id"], "status": order["status"], "since": str(since), "items": order["items"]}


def _query(sql: str, *values: str | bytes) -> list[Any]:
    with closing(sqlite3.connect(_FILE)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS orders (order_id PRIMARY KEY, value)")
        db.execute("CREATE TABLE IF NOT EXISTS claims (order_id, name, photo)")
        return db.execute(sql, values).fetchall()
