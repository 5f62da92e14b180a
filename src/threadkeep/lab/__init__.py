"""Trying a bot before launch: the cost forecast, scripted conversations, and the comparison of strategies."""
