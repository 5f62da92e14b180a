"""What real servers send and refuse, beyond the common ground of their APIs."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.provider import Raw, Reply
from threadkeep import Request, Settings, ThreadkeepError
from threadkeep.models.choose import Models
from threadkeep.models.hosted import HostedModel
from threadkeep.models.markup import VisibleText
from threadkeep.models.protocol import Line, ToolSchema

TOOLS = (ToolSchema("find", "Find it.", {"type": "object", "properties": {"id": {"type": "string"}}}),)
REQUEST = Request((Line("system", "Be brief."), Line("user", "Hi")), 100, TOOLS)
OPENAI, ANTHROPIC, COMPATIBLE = "openai:gpt-6.2-sol", "anthropic:claude-sonnet-5-5", "compatible:any"
both_ways = pytest.mark.parametrize("on_text", [None, len], ids=["plain", "streamed"])


def after(request, answer):
    results = (Line("tool", "found", answers=call) for call in answer.calls)
    said = Line("assistant", answer.text, answer.calls, reasoning=answer.reasoning)
    return replace(request, lines=(*request.lines, said, *results))


def completion(kind, **choice):
    return {"id": "1", "object": kind, "created": 1, "model": "any", "choices": [{"index": 0, **choice}]}


def piece(arguments, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    ("names", "warns"),
    [({"model": OPENAI}, True), ({"model": ANTHROPIC}, True), ({"model": OPENAI, "fast_model": COMPATIBLE}, False)],
)
async def test_a_model_url_that_no_model_uses_gets_a_warning(provider, caplog, names, warns):
    gateways = {"openai_base_url": provider.url, "anthropic_base_url": provider.origin}
    models = Models(Settings(model_url=provider.url, **gateways, **names), context=0)
    await models.load()
    await models.close()
    assert ("THREADKEEP_MODEL_URL is ignored" in caplog.text) == warns


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC])
async def test_a_gateway_named_in_the_env_file_gets_the_requests(provider, name):
    addresses = f"OPENAI_BASE_URL={provider.url}\nANTHROPIC_BASE_URL={provider.origin}\n"
    Path(".env").write_text(addresses + "OPENAI_API_KEY=k\nANTHROPIC_API_KEY=k\n")
    models = Models(Settings(model=name), context=0)
    await models.load()
    assert models.main._sdk._client.base_url.startswith(provider.origin)  # Before anything is sent anywhere.
    await models.main.complete(REQUEST)
    await models.close()
    assert len(provider.requests) == 1


@both_ways
@pytest.mark.parametrize(
    ("name", "server"),
    [(OPENAI, ""), (ANTHROPIC, ""), (COMPATIBLE, "deepseek"), (COMPATIBLE, "openrouter"), (COMPATIBLE, "gemini")],
)
async def test_each_rounds_reasoning_goes_back_with_its_results(connect, provider, name, server, on_text):
    provider.server, model, request = server, connect(name), REQUEST
    thoughts = [f"Thought {number}." for number in range(3)]
    for thought, text in zip(thoughts, ("", "Looking.", ""), strict=True):
        provider.script(Reply(text, reasoning=thought, calls=[("find", {"id": "a"}), ("find", {"id": "b"})]))
        request = after(request, answer := await model.complete(request, on_text))
        assert answer.text == text
    await model.complete(request, on_text)
    rounds = [entry for entry in provider.requests[-1].entries if entry.calls]
    assert [entry.reasoning for entry in rounds] == thoughts
    assert [entry.text for entry in rounds] == ["", "Looking.", ""]


async def test_one_models_reasoning_never_goes_to_another(connect, provider):
    provider.script(Reply(reasoning="Private.", calls=[("find", {})]))
    request = after(REQUEST, await connect(ANTHROPIC).complete(REQUEST))
    provider.reset()
    await connect(COMPATIBLE).complete(request)
    assert "Private" not in json.dumps(provider.requests[0].body)


@both_ways
@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, COMPATIBLE])
@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource"])
async def test_an_answer_that_ends_for_an_unknown_reason_is_not_whole(connect, provider, name, reason, on_text):
    provider.script(Reply("Your order is", ending=reason))
    with pytest.raises(ThreadkeepError) as caught:
        await connect(name).complete(REQUEST, on_text)
    assert caught.value.code == "model_cut_off"


@both_ways
@pytest.mark.parametrize(("reason", "truncated"), [("eos", False), ("STOP", False), ("model_length", True)])
async def test_another_servers_word_for_a_known_ending_is_understood(connect, provider, reason, truncated, on_text):
    provider.script(Reply("Hello.", ending=reason))
    assert (await connect(COMPATIBLE).complete(REQUEST, on_text)).truncated == truncated


async def test_openais_commentary_is_sent_back_and_never_shown(connect, provider):
    model, heard = connect(OPENAI), []
    provider.script(Reply(commentary="I will look.", calls=[("find", {})]), *[Reply("Done.", commentary="Hm.")] * 2)
    request = after(REQUEST, await model.complete(REQUEST, heard.append))
    answers = [await model.complete(request, on_text) for on_text in (heard.append, None)]
    assert ["".join(heard), *(answer.text for answer in answers)] == ["Done."] * 3
    assert "commentary" in [item.get("phase") for item in provider.requests[-1].body["input"]]


async def test_an_answer_that_is_not_streamed_has_the_whole_timeout(connect, provider):
    provider.script(Reply("Late.", delay=30))
    with pytest.raises(ThreadkeepError, match=r"silent for 0\.2 s"):
        await connect(COMPATIBLE, model_timeout=0.2).complete(REQUEST)


@both_ways
@pytest.mark.parametrize("name", ["gpt-6.2-sol", "gpt-6-luna", "our-deployment"])
async def test_a_gpt_model_works_behind_a_compatible_server(connect, provider, name, on_text):
    provider.server, model = "azure", connect(f"compatible:{name}")
    provider.script(Reply(calls=[("find", {"id": "a"})]), "Found.")
    request = after(REQUEST, await model.complete(REQUEST, on_text))
    provider.refused.clear()
    assert (await model.complete(request, on_text)).text == "Found."
    assert not provider.refused
    body = provider.requests[-1].body
    assert body.get("max_completion_tokens", body.get("max_output_tokens")) == 100


@pytest.mark.parametrize(
    ("refusal", "asks_again"), [("This response_format type is unavailable", False), ("Bad grammar", True)]
)
async def test_a_schema_is_sent_and_left_out_where_it_is_refused(connect, provider, refusal, asks_again):
    model, request = connect(COMPATIBLE), replace(REQUEST, tools=(), schema={"enum": ["yes", "no"]})
    provider.script(Raw({"error": {"message": refusal}}, 400), "yes", "no")
    assert [(await model.complete(request)).text for _ in range(2)] == ["yes", "no"]
    formats = [each.body.get("response_format") for each in provider.requests]
    assert formats[0]["json_schema"]["schema"] == request.schema
    assert [bool(each) for each in formats] == [True, False, asks_again]
    assert json.dumps(request.schema) in provider.requests[1].text


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (400, [{"error": {"code": 400, "message": "API key not valid. Pass a valid API key."}}], "model_key_rejected"),
        (400, [{"error": {"code": 400, "message": "The input token count (9) exceeds the maximum"}}], "model_overflow"),
        (400, {"error": {"code": 400, "message": "Its maximum context length is 8192 tokens."}}, "model_overflow"),
        (400, {"error": {"message": "Provider error", "metadata": {"raw": "prompt is too long"}}}, "model_overflow"),
        (404, {"error": {"code": 404, "message": "No endpoints found that support tool use."}}, "model_bad_request"),
        (200, {"error": {"code": 402, "message": "Insufficient credits"}}, "model_out_of_credit"),
        (200, {"error": {"code": 400, "message": "Its maximum context length is 8192 tokens."}}, "model_overflow"),
    ],
)
async def test_a_failure_told_only_in_words_gets_the_right_advice(connect, provider, status, body, code):
    provider.script(Raw(body, status))
    with pytest.raises(ThreadkeepError) as caught:
        await connect(COMPATIBLE).complete(REQUEST)
    assert caught.value.code == code


A, B = '{"id": "a"}', '{"id": "b"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(A, "find", index=0, id="1"), piece(B, "find", index=0, id="2")],
        [piece(A, "find", index=0, id="1"), piece(B, "find", index=0, id="1")],
        [piece(A, "find"), piece(B, "find")],
        [piece("", "find", index=0), piece(A, index=0), piece("", "find", index=0), piece(B, index=0)],
        [piece(A[:4], "find", index=0), piece(B[:4], "find", index=1), piece(A[4:], index=0), piece(B[4:], index=1)],
        [piece(A[:4], "find", index=0, id="1"), piece(A[4:], "find", index=0, id="1"), piece(B, "find", index=1)],
        [piece({"id": "a"}, "find", index=0, id=""), piece({"id": "b"}, "find", index=1, id="")],
    ],
)
async def test_two_streamed_calls_stay_two_however_they_are_numbered(connect, provider, pieces):
    chunks = [completion("chat.completion.chunk", delta={"tool_calls": [each]}) for each in pieces]
    provider.script(Raw(events=[*chunks, completion("chat.completion.chunk", finish_reason="tool_calls"), "[DONE]"]))
    answer = await (model := connect(COMPATIBLE)).complete(REQUEST, len)
    assert [(call.name, call.arguments) for call in answer.calls] == [("find", {"id": "a"}), ("find", {"id": "b"})]
    await model.complete(after(REQUEST, answer))


async def test_calls_without_ids_are_given_some(connect, provider):
    message = {"role": "assistant", "tool_calls": [piece(A, "find"), piece({"id": "b"}, "find")]}
    provider.script(Raw(completion("chat.completion", message=message, finish_reason="tool_calls")))
    answer = await (model := connect(COMPATIBLE)).complete(REQUEST)
    assert [call.arguments for call in answer.calls] == [{"id": "a"}, {"id": "b"}]
    await model.complete(after(REQUEST, answer))


@both_ways
async def test_an_answer_in_parts_is_read_even_if_the_server_does_not_stream(connect, provider, on_text):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Hello."}]
    provider.script(Raw(completion("chat.completion", message={"content": parts})))
    assert (await connect(COMPATIBLE).complete(REQUEST, on_text)).text == "Hello."


async def test_a_gpt_model_behind_a_compatible_server_is_asked_to_reason_least(connect, provider):
    for name in ("gpt-6.2-sol", "gpt-6-luna", "gpt-oss-120b", "any"):
        await connect(f"compatible:{name}").complete(REQUEST)
    assert [each.body.get("reasoning_effort") for each in provider.requests] == ["low", "none", None, None]


async def test_streams_that_follow_each_other_share_a_connection(connect, provider):
    model = connect(COMPATIBLE)
    for _ in range(3):
        await model.complete(REQUEST, len)
    assert len({each.client for each in provider.requests}) == 1


MARKED = [
    "<think>They want a refund.</think>\n\nHello.",
    "<thought>Hm.</thought>Hello.<end_of_turn>",
    "[THINK]Hm.[/THINK]Hello.",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>",
    'Hello.<tool_call>{"name": "find"}</tool_call><|im_end|>',
    "Hello.<think>And the cap cut this",
]
UNMARKED = "They want a refund. I use `find`</think>\n\nHello."


@pytest.mark.parametrize("text", MARKED)
async def test_a_models_own_markup_is_never_shown(connect, provider, text):
    model, heard = connect(COMPATIBLE), []
    provider.script(*[Reply(text, chunks=list(text))] * 2)
    answers = [await model.complete(REQUEST, on_text) for on_text in (heard.append, None)]
    assert ["".join(heard), *(answer.text for answer in answers)] == ["Hello."] * 3


@pytest.mark.parametrize("first", [UNMARKED, "</think>Hello."])
async def test_reasoning_with_only_a_closing_tag_is_never_shown(connect, provider, first):
    provider.server = "plain"
    model = connect(COMPATIBLE)
    for text in (first, "Hello.", UNMARKED):
        provider.script(text)
        heard = []
        assert (await model.complete(REQUEST, heard.append)).text == "".join(heard) == "Hello."
    provider.script(Reply("They want", calls=[("find", {})]), Reply("They want", ending="length"))
    assert (await model.complete(REQUEST)).text == ""
    with pytest.raises(ThreadkeepError, match="reasoned past"):
        await model.complete(REQUEST)


async def test_a_model_streams_once_a_free_answer_has_shown_that_it_does_not_reason(connect, provider):
    provider.server = "plain"
    model = connect(COMPATIBLE)
    provider.script("{}", "One two.", "One two.")
    await model.complete(replace(REQUEST, schema={"type": "object"}))
    first, second = [], []
    await model.complete(REQUEST, first.append)
    await model.complete(REQUEST, second.append)
    assert (first, second) == (["One two."], ["One ", "two."])


async def test_a_first_answer_that_is_cut_short_is_shown_only_if_it_is_no_reasoning(connect, provider):
    provider.server, heard = "plain", []
    provider.script(Reply("They want", ending="length"), UNMARKED, Reply("One. Two", ending="length"), "OK")
    with pytest.raises(ThreadkeepError, match="reasoned past"):
        await connect(COMPATIBLE).complete(REQUEST, heard.append)
    assert not heard
    assert (await connect(COMPATIBLE).complete(REQUEST)).text == "One. Two"


CALL = '{"name": "find", "arguments": {"id": "a"}}'


@pytest.mark.parametrize(
    ("text", "words", "calls"),
    [
        (CALL, "", 1),
        ('<|python_tag|>{"type": "function", "name": "find", "parameters": {"id": "a"}}', "", 1),
        (f"One moment.\n```json\n{CALL}\n```", "One moment.", 1),
        (f"[TOOL_CALLS][{CALL}, {CALL}]", "", 2),
        (json.dumps({"tool_calls": [{"function": {"name": "find", "arguments": A}}]}, indent=2), "", 1),
    ],
)
async def test_a_call_written_as_json_is_a_call_and_is_never_shown(connect, provider, text, words, calls):
    provider.script(Reply(text, chunks=list(text)))
    heard = []
    answer = await connect(COMPATIBLE).complete(REQUEST, heard.append)
    assert "".join(heard).strip() == answer.text == words
    assert [(call.name, call.arguments) for call in answer.calls] == [("find", {"id": "a"})] * calls


async def test_a_written_call_that_is_malformed_is_not_shown_either(connect, provider):
    provider.script(CALL[:-5])
    answer = await connect(COMPATIBLE).complete(REQUEST)
    assert (answer.text, answer.calls[0].arguments) == ("", {})


@pytest.mark.parametrize("text", ['Send ```json\n{"name": "Ann"}\n``` to it.', "The set {1, 2}, `x` and [A]", "a {"])
async def test_json_that_is_no_call_stays_in_the_answer(connect, provider, text):
    provider.script(Reply(text, chunks=list(text)))
    heard = []
    answer = await connect(COMPATIBLE).complete(REQUEST, heard.append)
    assert ("".join(heard), answer.text, answer.calls) == (text, text, ())


@both_ways
async def test_geminis_thinking_is_counted_and_has_room_of_its_own(connect, provider, on_text):
    provider.server = "gemini"
    provider.script(Reply("Yes.", thinking=700))
    answer = await connect("compatible:gemini-3-flash").complete(REQUEST, on_text)
    assert answer.usage.output == 702
    assert (provider.requests[0].body["reasoning_effort"], provider.requests[0].body["max_tokens"]) == ("low", 2148)


@pytest.mark.parametrize("text", ["Close it with `</think>`.", "a <|> b, x < y, <b>bold</b> and [A]", "1 <"])
def test_text_that_only_looks_like_markup_stays(text):
    assert VisibleText.of(text).text == text


@given(st.lists(st.sampled_from([*MARKED, UNMARKED, " `", "<", "a "]), max_size=4).map("".join), st.integers(1, 9))
def test_the_answer_does_not_depend_on_where_the_stream_is_cut(text, size):
    answer = VisibleText()
    for start in range(0, len(text), size):
        answer.feed(text[start : start + size])
    answer.feed("", last=True)
    assert answer.text == VisibleText.of(text).text


async def test_a_client_that_cannot_be_built_is_a_stated_problem(caplog):
    model = HostedModel(COMPATIBLE, None, 5, "http://127.0.0.1:80o0/v1")
    await model.load()
    assert "THREADKEEP_MODEL_URL" in model.problem
    assert model.problem in caplog.text
    with pytest.raises(ThreadkeepError, match="THREADKEEP_MODEL_URL"):
        await model.complete(REQUEST)
