from threadkeep.knowledge import formats
from threadkeep.knowledge.articles import joined


def sections(name, content):
    """Each section's text, under its headings joined by slashes."""
    article = formats.read(content if isinstance(content, bytes) else content.encode(), name)
    return [("/".join(section.headings), joined(section.blocks)) for section in article.sections]
