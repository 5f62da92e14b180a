"""Trying a bot before launch: scripted conversations, the cost forecast, and the comparison of strategies."""
