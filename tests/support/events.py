"""Reading server-sent events."""

import json

STREAM = {"Accept": "text/event-stream"}


async def events_of(response):
    """(kind, data, id) for each event of a streamed response."""
    fields = {}
    async for line in response.aiter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value
        elif not line and fields:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
            fields = {}


async def begin(client, **body):
    """The path of a new conversation."""
    response = await client.post("/v1/conversations", json=body)
    return f"/v1/conversations/{response.raise_for_status().json()['id']}"


async def say(api, path, text):
    return (await api.post(f"{path}/messages", json={"text": text})).json()
