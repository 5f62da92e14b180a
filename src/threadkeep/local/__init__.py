"""The embedded model: fetching it, running it, and reading a message by narrow questions to it."""
