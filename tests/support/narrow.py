"""Directing the puppet as a small model, which answers narrow questions and calls no tools."""

import json


def form_filled(schema, **answers):
    known = {"gist": "something", "best": answers.get("wants"), "agrees": "outright"}
    known |= {"answer": "unknown", "about": "job", **answers}
    if known["best"] not in schema["properties"].get("best", {}).get("enum", ()):
        known["best"] = "other"
    return json.dumps({key: known.get(key) for key in schema["properties"]})


def answering(model, **answers):
    """From now on the model gives these answers, each under its key, to whichever question has that key."""
    model.capable = False
    model.label = lambda request: form_filled(request.schema, **answers)
