"""Calling the tools of MCP servers."""
