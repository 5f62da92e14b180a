"""What a conversation remembers, and how that fits a budget."""
