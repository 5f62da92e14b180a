"""What each provider's API looks like on the wire, for the fake provider."""

import json
import re
from typing import NamedTuple

REFUSAL = "I cannot help with that."
_INVALID = "invalid_request_error"

# For each kind: OpenAI's status, type, code and message, then Anthropic's status, type and message.
ERRORS = {
    "rate_limit": ((429, "requests", "rate_limit_exceeded", "Rate limit reached"), (429, "rate_limit_error", "Slow")),
    "no_credit": (
        (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota"),
        (400, _INVALID, "Your credit balance is too low to access the Anthropic API."),
    ),
    "unpaid": ((402, "billing_error", None, "Payment required"), (402, "billing_error", "Payment required")),
    "bad_key": (
        (401, _INVALID, "invalid_api_key", "Incorrect API key provided: sk-echoed"),
        (401, "authentication_error", "invalid x-api-key: sk-echoed"),
    ),
    "no_model": ((404, _INVALID, "model_not_found", "The model does not exist"), (404, "not_found_error", "model")),
    "overload": (
        (503, "server_error", "server_is_overloaded", "The engine is currently overloaded"),
        (529, "overloaded_error", "Overloaded"),
    ),
    "server": ((500, "server_error", "server_error", "The server had an error"), (500, "api_error", "Internal")),
    "overflow": (
        (400, _INVALID, "context_length_exceeded", "Your input exceeds the context window of this model."),
        (400, _INVALID, "prompt is too long: 210000 tokens > 200000 maximum"),
    ),
    "llama_overflow": (
        (400, "exceed_context_size_error", 400, "request (5000 tokens) exceeds the available context size"),
        (400, _INVALID, "prompt is too long: 5000 tokens > 4096 maximum"),
    ),
    "filtered": (
        (400, _INVALID, "content_filter", "The prompt was filtered"),
        (400, _INVALID, "Output blocked by content filtering policy"),
    ),
    "bad_request": ((400, _INVALID, None, "Invalid value: sk-echoed"), (400, _INVALID, "Invalid value: sk-echoed")),
}


class Entry(NamedTuple):
    """A message of a request, whatever its wire. `calls` and `answers` are ids."""

    role: str
    text: str
    calls: tuple = ()
    answers: str | None = None
    blank: bool = False
    reasoning: str | None = None
    images: tuple = ()
    """The type of each picture's block, and its data URL."""


def _entry(role, content, calls=(), answers=None, reasoning=None):
    blocks = [{"text": content}] if isinstance(content, str) else content or []
    texts = [block["text"] for block in blocks if "text" in block]
    images = tuple((block["type"], _url_of(block)) for block in blocks if "image" in block.get("type", ""))
    role = "system" if role == "developer" else role
    return Entry(role, "".join(texts), tuple(calls), answers, not all(map(str.strip, texts)), reasoning, images)


def _url_of(block):
    match block:
        case {"type": "image", "source": {"type": "base64", "media_type": type, "data": data}}:
            return f"data:{type};base64,{data}"
        case {"type": "input_image", "image_url": str(url)} | {"type": "image_url", "image_url": {"url": url}}:
            return url
    return ""


def _signed(reasoning):
    return f"signed:{reasoning}"


def _verified(signature, text=None):
    """The reasoning that a signature stands for, unless the text beside it was changed."""
    reasoning = (signature or "").removeprefix("signed:")
    return reasoning if signature and text in (None, reasoning) else None


def _is_closed(schema):
    """Whether no object in it takes properties that it does not name, as structured output requires."""
    if isinstance(schema, dict):
        is_open = schema.get("type") == "object" and schema.get("additionalProperties") is not False
        return not is_open and _is_closed(list(schema.values()))
    return not isinstance(schema, list) or all(map(_is_closed, schema))


class Wire:
    """One reply to one request: `whole` when plain; `opening`, each `delta` and `closing` when streamed."""

    def __init__(self, request, reply):
        self.request, self.reply, self.model = request, reply, request.body["model"]
        self.text, self.refusing = "".join(reply.pieces), reply.ending == "refusal"
        self.input, self.output = request.tokens, len(self.text) // 4 + 1
        self.calls = []
        for number, call in enumerate(reply.calls):
            name, arguments = call if isinstance(call, tuple) else (call.name, call.arguments)
            id = getattr(call, "id", f"call_{len(request.entries)}_{number}")
            self.calls.append((id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)))

    @staticmethod
    def error(kind):
        status, type, code, message = ERRORS[kind][0]
        return status, {"error": {"message": message, "type": type, "param": None, "code": code}}

    def late_error(self, kind):
        return self.error(kind)[1]


class ChatCompletions(Wire):
    image_block = "image_url"

    @staticmethod
    def read(body):
        for message in body["messages"]:
            calls = [call["id"] for call in message.get("tool_calls", ())]
            reasoning = message.get("reasoning_content")
            for block in message.get("reasoning_details", ())[:1]:
                reasoning = _verified(block.get("signature"), block.get("text"))
            if calls and (extra := message["tool_calls"][0].get("extra_content")):
                reasoning = _verified(extra["google"]["thought_signature"])
            yield _entry(message["role"], message.get("content"), calls, message.get("tool_call_id"), reasoning)

    @staticmethod
    def refusal(request):
        body = request.body
        if request.server == "azure" and "max_tokens" in body:
            return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        if request.server == "azure" and body.get("tools") and body.get("reasoning_effort") != "none":
            return "Function tools with reasoning_effort are not supported here. Please use /v1/responses instead."
        messages = body["messages"]
        turn = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=0)
        rounds = [message for message in messages[turn:] if message.get("tool_calls")]
        calls = [call for message in messages for call in message.get("tool_calls", ())]
        if request.server == "gemini" and any("extra_content" not in each["tool_calls"][0] for each in rounds):
            return "Function call is missing a thought_signature in functionCall parts."
        if request.server == "deepseek" and any("reasoning_content" not in each for each in rounds):
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
        if request.server == "deepseek" and ChatCompletions.schema(body):
            return "This response_format type is unavailable now"
        if request.server == "mistral":
            for field in ("reasoning_content", "extra_content"):
                if any(field in each for each in (*messages, *calls)):
                    return f"Extra inputs are not permitted: {field}"
            if not all(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]) for call in calls):
                return "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
        return None

    @staticmethod
    def schema(body):
        return body.get("response_format", {}).get("json_schema")

    def whole(self):
        message = {"role": "assistant", "content": self.text or None, **self._extras()}
        message |= self._thought(self.reply.reasoning, last=True)
        choice = {"index": 0, "message": message, "finish_reason": self._finish()}
        return self._envelope("chat.completion", [choice]) | self._usage()

    def opening(self):
        yield self._chunk({"role": "assistant", "content": ""})
        if reasoning := self.reply.reasoning:
            yield self._chunk(self._thought(reasoning[:3], last=False))
            yield self._chunk(self._thought(reasoning[3:], last=True))
        elif self.request.server == "vllm":
            yield self._chunk({"reasoning_content": "Hm."})

    def _thought(self, piece, last):
        if not self.reply.reasoning or self.request.server in ("gemini", "azure", "mistral", "plain"):
            return {}
        if self.request.server in ("deepseek", "vllm"):
            return {"reasoning_content": piece}
        signature = _signed(self.reply.reasoning) if last else None
        block = {"type": "reasoning.text", "text": piece, "index": 0, "signature": signature}
        return {"reasoning": piece, "reasoning_details": [block]}

    def delta(self, piece):
        return self._chunk({"content": piece})

    def closing(self):
        if extras := self._extras():
            yield self._chunk(extras)
        yield self._chunk({}, self._finish())
        if self.reply.usage and self.request.body.get("stream_options", {}).get("include_usage"):
            yield self._envelope("chat.completion.chunk", []) | self._usage()
        yield "[DONE]"

    def _extras(self):
        calls = [
            {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for index, (id, name, arguments) in enumerate(self.calls)
        ]
        if calls and self.reply.reasoning and self.request.server == "gemini":
            calls[0]["extra_content"] = {"google": {"thought_signature": _signed(self.reply.reasoning)}}
        return {"refusal": REFUSAL} if self.refusing else {"tool_calls": calls} if calls else {}

    def _finish(self):
        return "content_filter" if self.refusing else "tool_calls" if self.calls else self.reply.ending

    def _chunk(self, delta, finish=None):
        return self._envelope("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish}])

    def _envelope(self, kind, choices):
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": self.model, "choices": choices}

    def _usage(self):
        usage = {"prompt_tokens": self.input, "completion_tokens": self.output}
        usage["total_tokens"] = self.input + self.output + self.reply.thinking
        usage["prompt_tokens_details"] = {"cached_tokens": self.reply.cached}
        return {"usage": usage} if self.reply.usage else {}


class Responses(Wire):
    image_block = "input_image"

    @staticmethod
    def read(body):
        entries = [_entry("system", body["instructions"])] if body.get("instructions") else []
        for item in body["input"]:
            if item.get("type") == "reasoning":
                entries.append(Entry("assistant", "", reasoning=_verified(item.get("encrypted_content"))))
            elif item.get("role") == "assistant" and entries and entries[-1].role == "assistant":
                text = _entry("assistant", item["content"]).text
                entries.append((said := entries.pop())._replace(text=said.text + text))
            elif item.get("type") == "function_call":
                said = entries.pop() if entries and entries[-1].role == "assistant" else Entry("assistant", "")
                entries.append(said._replace(calls=(*said.calls, item["call_id"])))
            elif item.get("type") == "function_call_output":
                entries.append(_entry("tool", item["output"], answers=item["call_id"]))
            elif "role" in item:
                entries.append(_entry(item["role"], item["content"]))
        return entries

    @staticmethod
    def schema(body):
        format = body.get("text", {}).get("format", {})
        return format if format.get("type") == "json_schema" else None

    @staticmethod
    def refusal(request):
        format = request.schema
        if format and not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", format["name"]):
            return "Invalid 'text.format.name': string does not match pattern."
        if format and format.get("strict") and not _is_closed(format["schema"]):
            return "'additionalProperties' is required to be supplied and to be false."
        return None

    def whole(self):
        part = {"type": "refusal", "refusal": REFUSAL} if self.refusing else self._part(self.text)
        items = [self._message([part])] if self.text or self.refusing else []
        response = self._envelope("completed", self._preamble() + items + self._call_items())
        if self.reply.ending not in ("stop", "refusal", "cut"):
            reason = "max_output_tokens" if self.reply.ending == "length" else self.reply.ending
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        usage = {"input_tokens": self.input, "output_tokens": self.output, "total_tokens": self.input + self.output}
        usage["input_tokens_details"] = {"cached_tokens": self.reply.cached, "cache_write_tokens": self.reply.written}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        return response | ({"usage": usage} if self.reply.usage else {})

    def opening(self):
        yield {"type": "response.created", "response": self._envelope("in_progress", [])}
        for index, item in enumerate(self._preamble()):
            yield {"type": "response.output_item.added", "output_index": index, "item": item | {"content": []}}
            if item["type"] == "message":
                where = {"item_id": item["id"], "output_index": index}
                yield self.delta(self.reply.commentary) | where
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        if self.text or self.refusing:
            index = len(self._preamble())
            yield {"type": "response.output_item.added", "output_index": index, "item": self._message([])}
            yield self._in_message("content_part.added", part=self._part(""))

    def delta(self, piece):
        return self._in_message("output_text.delta", delta=piece, logprobs=[])

    def closing(self):
        if self.refusing:
            yield self._in_message("refusal.delta", delta=REFUSAL)
            yield self._in_message("refusal.done", refusal=REFUSAL)
        elif self.text:
            yield self._in_message("output_text.done", text=self.text, logprobs=[])
        response = self.whole()
        for index, item in list(enumerate(response["output"]))[len(self._preamble()) :]:
            if item["type"] == "function_call":
                yield {"type": "response.output_item.added", "output_index": index, "item": item | {"arguments": ""}}
                where = {"item_id": item["id"], "output_index": index}
                yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **where}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{response['status']}", "response": response}

    def late_error(self, kind):
        error = self.error(kind)[1]["error"]
        if kind == "server":
            return {"type": "response.failed", "response": self._envelope("failed", []) | {"error": error}}
        return error | {"type": "error"}

    def _preamble(self):
        items = []
        if reasoning := self.reply.reasoning:
            asked = "reasoning.encrypted_content" in self.request.body.get("include", ())
            item = {"type": "reasoning", "id": f"rs_{len(self.request.entries)}", "summary": []}
            items.append(item | {"encrypted_content": _signed(reasoning) if asked else None})
        if self.reply.commentary:
            items.append(self._message([self._part(self.reply.commentary)]) | {"id": "msg_0", "phase": "commentary"})
        return items

    def _call_items(self):
        return [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
            for id, name, arguments in self.calls
        ]

    def _part(self, text):
        return {"type": "output_text", "text": text, "annotations": []}

    def _message(self, content):
        return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}

    def _in_message(self, kind, **fields):
        where = {"item_id": "msg_1", "output_index": len(self._preamble()), "content_index": 0}
        return {"type": f"response.{kind}", **where, **fields}

    def _envelope(self, status, output):
        fixed = {"id": "resp_1", "object": "response", "created_at": 1, "parallel_tool_calls": True, "tools": []}
        return fixed | {"tool_choice": "auto", "model": self.model, "status": status, "output": output}


class Messages(Wire):
    image_block = "image"

    @staticmethod
    def read(body):
        if body.get("system"):
            yield _entry("system", body["system"])
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            results = [block for block in blocks if block["type"] == "tool_result"]
            for result in results:
                yield _entry("tool", result["content"], answers=result["tool_use_id"])
            if not results or len(results) < len(blocks):
                calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
                reasoning = _verified(blocks[0].get("signature"), blocks[0].get("thinking"))
                yield _entry(message["role"], blocks, calls, reasoning=reasoning)

    @staticmethod
    def schema(body):
        return body.get("output_config", {}).get("format")

    @staticmethod
    def refusal(request):
        ids = [id for entry in request.entries for id in entry.calls]
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) for id in ids):
            return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        if json.dumps(request.body).count('"cache_control": {') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        if request.schema and not _is_closed(request.schema["schema"]):
            return "For 'object' type, 'additionalProperties' must be explicitly set to false"
        return None

    @staticmethod
    def error(kind):
        status, type, message = ERRORS[kind][1]
        return status, {"type": "error", "error": {"type": type, "message": message}}

    def whole(self):
        reasoning = self.reply.reasoning
        content = [{"type": "thinking", "thinking": reasoning, "signature": _signed(reasoning)}] if reasoning else []
        content += [{"type": "text", "text": self.text}] if self.text else []
        content += [self._use(id, name, json.loads(arguments)) for id, name, arguments in self.calls]
        return self._envelope(content, self._finish(), self.output)

    def opening(self):
        yield {"type": "message_start", "message": self._envelope([], None, 0)}
        if reasoning := self.reply.reasoning:
            block = {"type": "thinking", "thinking": "", "signature": ""}
            yield {"type": "content_block_start", "index": 0, "content_block": block}
            for kind, value in (("thinking", reasoning), ("signature", _signed(reasoning))):
                yield {"type": "content_block_delta", "index": 0, "delta": {"type": f"{kind}_delta", kind: value}}
            yield {"type": "content_block_stop", "index": 0}
        if self.text:
            yield {"type": "content_block_start", "index": self._at, "content_block": {"type": "text", "text": ""}}

    @property
    def _at(self):
        """The text block's index."""
        return int(bool(self.reply.reasoning))

    def delta(self, piece):
        return {"type": "content_block_delta", "index": self._at, "delta": {"type": "text_delta", "text": piece}}

    def closing(self):
        if self.text:
            yield {"type": "content_block_stop", "index": self._at}
        for index, (id, name, arguments) in enumerate(self.calls, self._at + bool(self.text)):
            yield {"type": "content_block_start", "index": index, "content_block": self._use(id, name, {})}
            delta = {"type": "input_json_delta", "partial_json": arguments}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": self.output if self.reply.usage else 0}
        yield {"type": "message_delta", "delta": {"stop_reason": self._finish(), "stop_sequence": None}, "usage": usage}
        yield {"type": "message_stop"}

    def _use(self, id, name, arguments):
        return {"type": "tool_use", "id": id, "name": name, "input": arguments}

    def _finish(self):
        reasons = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}
        return "tool_use" if self.calls else reasons.get(self.reply.ending, self.reply.ending)

    def _envelope(self, content, finish, output):
        usage = {"cache_read_input_tokens": self.reply.cached, "cache_creation_input_tokens": self.reply.written}
        usage |= {"input_tokens": self.input - sum(usage.values()), "output_tokens": output}
        fixed = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "stop_sequence": None}
        usage = usage if self.reply.usage else dict.fromkeys(usage, 0)
        return fixed | {"content": content, "stop_reason": finish, "usage": usage}


WIRES = {"/chat/completions": ChatCompletions, "/responses": Responses, "/messages": Messages}
