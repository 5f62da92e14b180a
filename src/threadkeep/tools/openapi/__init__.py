"""Calling the operations of a REST API, as its OpenAPI description gives them."""
