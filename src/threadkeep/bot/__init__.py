"""The bot folder, loaded and checked."""
