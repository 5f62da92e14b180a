"""A bot as a model, for clients of OpenAI's Chat Completions."""
