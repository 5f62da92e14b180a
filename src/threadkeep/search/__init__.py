"""The embedder and the hybrid index that memory, routing and knowledge share."""
