"""Storing, ordering and following conversations: the one service that every channel uses."""
