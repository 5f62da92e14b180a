"""Nothing that a request's body says is dropped in silence."""

import pytest

from tests.support.events import begin

OTHER_PEOPLES_FORMATS = ("/v1/chat/completions", "/v1/chatwoot")


@pytest.mark.parametrize(
    ("route", "body", "told"),
    [
        ("{path}/messages", {"text": "Hi", "setle": 1}, "body: there is no field 'setle'; did you mean 'settle'?"),
        ("{path}/messages", {"Text": "Hi"}, "did you mean 'text'?"),
        ("{path}/messages", {"text": "Hi", "zzz": [1]}, "there is no field 'zzz'; the choices are"),
        ("{path}/messages", {"text": "Hi", "z" * 100_000: 1}, "there is no field 'zzz"),
        ("{path}/replies", {"text": "Hi", "expect": {"status": "bot", "operater": "Dana"}}, "did you mean 'operator'?"),
        ("/v1/tokens", {"userId": "ada"}, "did you mean 'user_id'?"),
        (
            "/v1/conversations",
            {"messages": [{"role": "user", "text": "Hi", "att": 1}]},
            "messages.0: there is no",
        ),
    ],
)
async def test_an_unknown_field_is_refused_with_its_likely_spelling(api, route, body, told):
    path = await begin(api)
    error = (await api.post(route.format(path=path), json=body)).json()["error"]
    assert (error["code"], told in error["message"], len(error["message"]) < 200) == ("invalid_request", True, True)
    assert (await api.get(f"{path}/messages")).json()["messages"] == []


async def test_every_body_of_our_own_api_refuses_unknown_fields(api):
    def named_in(node):
        if isinstance(node, dict) and "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            return {name} | named_in(schemas[name])
        children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        return set().union(*map(named_in, children))

    document = (await api.get("/openapi.json")).json()
    schemas = document["components"]["schemas"]
    ours = [each for path, each in document["paths"].items() if not path.startswith(OTHER_PEOPLES_FORMATS)]
    names = named_in([operation.get("requestBody") for methods in ours for operation in methods.values()])
    assert {"NewMessage", "ImportedMessage", "SignIn"} <= names
    lenient = [name for name in names if "properties" in schemas[name] and "additionalProperties" not in schemas[name]]
    assert not lenient, "Derive these from shapes.Body."


async def test_chat_completions_takes_fields_that_it_does_not_know(api):
    body = {"model": "any", "messages": [{"role": "user", "content": "Hello", "extra": 1}], "newest_option": True}
    assert (await api.post("/v1/chat/completions", json=body)).status_code == 200
