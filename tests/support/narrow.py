"""Directing the puppet as a small model, which answers narrow questions and calls no tools."""

import json


def form_filled(schema, **answers):
    known = {"gist": "something", "to": "do", "satisfied": "yes", "agrees": "outright"}
    known |= {"follows": False, "tells": False, "is": "claim", "about": "job", **answers}
    return json.dumps({key: known.get(key) for key in schema["properties"]})


def answering(model, **answers):
    """From now on the model gives these answers, each under its key, to whichever question has that key."""
    model.capable = False
    model.label = lambda request: form_filled(request.schema, **answers)
