"""A bot as an agent bot in Chatwoot."""
