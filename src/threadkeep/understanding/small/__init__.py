"""The reader for a small model: code leads, and asks it narrow questions."""
