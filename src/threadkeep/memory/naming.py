"""What people call a declared fact. Every pattern here is for lower-case text."""

import re

from threadkeep.bot.definition import FactRule

NUMBER = r"(?:numbers?|num|nr|no|ids?|reference|ref|code)"
_BY_KIND = {
    "name": r"(?:(?:full|first|last|given|family) ?)?name|surname",
    "email": r"e-?mail(?: address| id)?",
    "phone": r"(?:(?:tele|cell ?)?phone|mobile|cell|contact|callback) (?:number|no|#)|(?:tele)?phone",
}


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def subjects(name: str, rule: FactRule) -> str:
    """What the fact is of, by its description and by its name: "order" for an order number."""
    described = re.sub(rf"^(?:the|an?|your|their) |\s{NUMBER}\b.*|\s*[(,].*", "", rule.label(name).lower())
    named = re.sub(rf" {NUMBER}$", "", name.lower().replace("_", " "))
    return either(*(re.escape(subject) for subject in dict.fromkeys([described or named, named])))


def terms(name: str, rule: FactRule) -> str:
    """The fact itself: "order number" or "order ID", but not "order"."""
    if rule.kind:
        return either(_BY_KIND[rule.kind])
    subject = subjects(name, rule)
    numbered = either(
        rf"{subject}[ _-]?(?:{NUMBER}(?: number)?|#)", rf"(?:number|id) (?:of|for) (?:the|your|that) {subject}"
    )
    is_number = re.search(rf"\b{NUMBER}\b", f"{rule.label(name)} {name}".lower().replace("_", " "))
    return numbered if is_number else either(numbered, subject)
