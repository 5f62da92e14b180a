"""How long another service has asked us to wait."""

import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from threadkeep.core.conversation import now


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response's headers ask for, if any. `Retry-After` is seconds or a date; OpenAI sends ms."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "")
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
            return float(value) / per_second
    try:
        return max(0, (parsedate_to_datetime(headers.get("retry-after", "")) - now()).total_seconds())
    except (ValueError, TypeError):
        return None
