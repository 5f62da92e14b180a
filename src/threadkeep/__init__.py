"""A chatbot that remembers."""
