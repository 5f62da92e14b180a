"""Counting tokens without the model's tokenizer, on the high side."""

import json
import math

from threadkeep.models.protocol import Line, Request, ToolSchema

LINE_OVERHEAD = 5


def count(text: str) -> int:
    return math.ceil(len(text) / 4) + len(text.encode(errors="replace")) - len(text)


def count_line(line: Line) -> int:
    return LINE_OVERHEAD + count(line.text) + sum(count(call.name + json.dumps(call.arguments)) for call in line.calls)


def count_tool(tool: ToolSchema) -> int:
    return LINE_OVERHEAD + count(tool.name + tool.description + json.dumps(tool.parameters))


def count_request(request: Request) -> int:
    return sum(map(count_line, request.lines)) + sum(map(count_tool, request.tools))
