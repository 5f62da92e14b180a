"""What code can tell from a message alone: its language, its likely intent, and a plain yes or no."""
