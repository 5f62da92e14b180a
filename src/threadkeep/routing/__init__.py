"""What a message is about, and whether it calls for a person."""
