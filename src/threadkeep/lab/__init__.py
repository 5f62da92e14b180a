"""Forecasts, scripted conversations and comparisons: what to know before launch."""
