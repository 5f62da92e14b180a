"""Other products' ways into a conversation. Each goes through the same queue and turn as our own API."""
