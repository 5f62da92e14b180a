"""Help articles: load, split, find."""
