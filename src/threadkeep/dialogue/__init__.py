"""What may happen in a conversation: tasks, consent, and when a person takes over. All of it is pure."""
