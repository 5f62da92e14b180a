"""The services through which customers reach the bot. Each goes through the same queue and turn as our own API."""
