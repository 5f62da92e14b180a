"""A turn, from a received message to its stored reply. Start at `turn.py`."""
