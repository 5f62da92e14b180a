"""Work that no reply waits for: summaries, indexing, expiry and notices."""
