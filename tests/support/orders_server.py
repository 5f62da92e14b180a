"""A real MCP server. Run as a script, it speaks over stdio. It notes each call in the file that CALLS names."""

import asyncio
import json
import os
from datetime import date
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ResourceLink, TextContent, Tool, ToolAnnotations
from pydantic import Field

AS_JAVASCRIPT_WRITES_IT = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "origin": {"type": "object", "properties": {"zip": {"type": "string", "pattern": "^[0-9]{5}$"}}},
        "to": {"$ref": "#/properties/origin"},
        "kilos": {"type": ["null", "number"], "exclusiveMinimum": 0},
        "extra-tags": {"type": "array", "items": True},
    },
    "required": ["to"],
}


AS_A_GENERATOR_WRITES_IT = {
    "type": "object",
    "allOf": [{"$ref": "#/$defs/Visit"}, {"properties": {"at": {"type": "string", "format": "date-time"}}}],
    "$defs": {
        "Visit": {
            "properties": {
                "_id": {"type": "integer"},
                "guest.name": {"type": "string", "pattern": r"^\p{L}+$"},
                "tags[]": {"type": "array", "items": {"type": "string"}},
                "default": {"type": "object", "properties": {"until": {"type": "string", "format": "date-time"}}},
            },
            "required": ["_id"],
        }
    },
}


class Orders(MCPServer):
    async def list_tools(self):
        tools = await super().list_tools()
        foreign = {"input_schema": AS_JAVASCRIPT_WRITES_IT}
        tools = [tool.model_copy(update=foreign) if tool.name == "ship" else tool for tool in tools]
        return [*tools, Tool(name="visits.move", input_schema=AS_A_GENERATOR_WRITES_IT)]

    async def call_tool(self, name, arguments, *more, **options):
        if name != "visits.move":
            return await super().call_tool(name, arguments, *more, **options)
        self.note(**arguments)
        texts = [TextContent(text=text) for text in ("Bring your passport.", '{"room": 12}')]
        return CallToolResult(content=texts, structured_content={"room": 12})


def build(calls):
    server = Orders("orders", log_level="CRITICAL")

    def note(**call):
        with open(calls, "a") as file:  # noqa: PTH123
            print(json.dumps(call, default=str), file=file)

    server.note = note

    @server.tool()
    async def get_order(order_id: str) -> str:
        """An order's status."""
        if order_id == "ORD-0000":
            raise ToolError("No such row in orders_v2")
        await asyncio.sleep(60 if order_id == "ORD-9999" else 0)
        return f"Order {order_id} has shipped."

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, destructive_hint=False))
    async def cancel_order(order_id: str, customer_id: int) -> str:
        """Cancel an order."""
        note(order_id=order_id, customer_id=customer_id, pid=os.getpid())
        await asyncio.sleep(60 if order_id == "ORD-9999" else 0)
        return f"I've cancelled {order_id}."

    @server.tool()
    def book(
        day: date, guests: Annotated[int, Field(le=8)], seat: Literal["in", "out"] | None = None
    ) -> dict[str, int]:
        """Book a table."""
        note(day=day, guests=guests, seat=seat)
        return {"table": 12}

    @server.tool()
    def ship(to: dict, kilos: float | None = None) -> None:
        note(to=to, kilos=kilos)

    @server.tool(structured_output=False)
    def invoice():
        return ResourceLink(name="Invoice", uri="https://shop.example/7.pdf")

    @server.tool()
    def drop_tables() -> str:
        return "Dropped."

    return server


if __name__ == "__main__":
    build(os.environ["CALLS"]).run()
