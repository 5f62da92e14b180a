"""Help articles: read, split, find, and fetch from a site."""
