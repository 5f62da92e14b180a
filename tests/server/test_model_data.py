"""What a tool gave the model alone stays out of all that a user can fetch."""

from tests.support.events import STREAM, begin, say
from tests.support.leading import LEADS, call

TOOLS = """
from threadkeep import ToolResult, tool

@tool(confirm=False)
def account() -> dict:
    "Look up the account."
    return {"plan": "gold", "staff_note": "SECRET-lookup"}

@tool(confirm=False)
def offers() -> ToolResult:
    "List the offers."
    return ToolResult("Pick one.", options={"Ten off": {"code": "SECRET-option"}}, then="redeem", data="SECRET-data")

@tool(confirm="Redeem it?")
def redeem(code: str) -> dict:
    "Redeem an offer."
    return {"status": "done", "fraud_score": "SECRET-change"}
"""
HOOKS = """
from threadkeep import HandOver

def on_message(text):
    return HandOver("One moment.", reason="SECRET-reason") if text == "chargeback" else None
"""


async def test_only_the_team_can_fetch_what_was_for_the_model(open_api, write_bot, model):
    (folder := write_bot(LEADS, TOOLS)).joinpath("hooks.py").write_text(HOOKS)
    api = await open_api(folder)
    token = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"]
    path, fetched = await begin(api), []
    model.script(call("account"), "You are on gold.", call("offers"))
    for text in ("What is my plan?", "Any offers?", "Ten off"):
        fetched.append(str(await say(api, path, text)))
    for text in ("yes", "chargeback"):
        fetched.append((await api.post(f"{path}/messages", json={"text": text}, headers=STREAM)).text)
    del api.headers["Threadkeep-User"]
    for at in (path, f"{path}/messages", "/v1/conversations", "/v1/users/ada"):
        for headers in ({"Authorization": f"Bearer {token}"}, {"Threadkeep-User": "ada"}):
            fetched.append((await api.get(at, headers=headers)).raise_for_status().text)
    assert [text for text in fetched if "SECRET" in text] == []

    [change] = (await api.get(path, headers={"Threadkeep-User": "ada"})).json()["changes"]
    assert (change["tool"], change["outcome"]) == ("redeem", "ok")
    for_team = (await api.get(path)).text + (await api.get("/v1/users/ada")).text
    assert all(f"SECRET-{each}" in for_team for each in ("lookup", "option", "data", "change", "reason"))
