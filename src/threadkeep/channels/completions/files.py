"""Open WebUI's way of sending an uploaded file: it puts a prompt of its own, with excerpts, before the user's words.

It does so for every later message of that chat too, and sends each of them bare once it is history.
"""

OPEN_WEBUI_PROMPT = "### Task:"


def unwrapped(text: str) -> tuple[str, str]:
    """The user's own words, and the excerpts that came with them, if any."""
    prompt, _, rest = text.partition("\n<context>")
    excerpts, end, words = rest.rpartition("</context>")
    if not (end and prompt.lstrip().startswith(OPEN_WEBUI_PROMPT)) or "<chat_history>" in prompt:
        return text, ""
    before, tag, after = words.partition("</user_query>")  # Older versions quote the question first.
    own = (after.strip() or before.replace("<user_query>", "", 1)) if tag else words
    return (own.strip(), excerpts.strip()) if own.strip() else (text, "")
