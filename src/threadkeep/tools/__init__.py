"""Checking the arguments of a bot's tools, and running them."""
