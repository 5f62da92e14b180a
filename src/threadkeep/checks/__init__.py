"""What a model's words must pass before anyone sees them."""
