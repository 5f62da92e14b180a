"""The one error type, and what each of its codes means to the caller."""

from typing import NamedTuple


class Meaning(NamedTuple):
    status: int
    retryable: bool
    message: str


_OWNER = "Please tell the site's owner."

CODES = {
    "invalid_request": Meaning(400, False, "The request is not valid."),
    "unauthorized": Meaning(401, False, "Send a valid token as 'Authorization: Bearer …'."),
    "forbidden": Meaning(403, False, "Only the owner may do this."),
    "not_found": Meaning(404, False, "There is no such conversation."),
    "method_not_allowed": Meaning(405, False, "This route does not take that method."),
    "conflict": Meaning(409, False, "The conversation is not in a state that allows this."),
    "too_large": Meaning(413, False, "The request is too large."),
    "rate_limited": Meaning(429, True, "That is a lot at once. Please wait a moment and try again."),
    "queue_full": Meaning(429, True, "Earlier messages are still being answered. Please wait, then try again."),
    "spend_cap": Meaning(429, True, "The assistant has reached its limit for today. Please come back tomorrow."),
    "model_key_missing": Meaning(503, False, f"The assistant has no API key for its model yet. {_OWNER}"),
    "model_key_rejected": Meaning(502, False, f"The model's provider did not accept the assistant's key. {_OWNER}"),
    "model_out_of_credit": Meaning(503, False, f"The assistant's account is out of credit. {_OWNER}"),
    "model_not_found": Meaning(502, False, f"The assistant's model could not be found or loaded. {_OWNER}"),
    "model_bad_request": Meaning(502, False, f"The model's provider rejected the assistant's request. {_OWNER}"),
    "model_refused": Meaning(502, False, "The model declined to answer that. Please put it another way."),
    "model_overflow": Meaning(502, False, "That is more than the model can read. Please send a shorter message."),
    "model_rate_limited": Meaning(429, True, "The assistant is very busy. Please wait a moment and try again."),
    "model_overloaded": Meaning(503, True, "The model is overloaded. Please try again in a moment."),
    "model_unavailable": Meaning(503, True, "The model cannot be reached. Please try again in a moment."),
    "model_timeout": Meaning(504, True, "The model took too long to answer. Please try again."),
    "model_cut_off": Meaning(502, True, "The reply was cut off. Please try again."),
    "interrupted": Meaning(503, True, "The reply was interrupted. Your message is saved; please try again."),
    "store_unavailable": Meaning(503, True, "The conversation cannot be reached. Please try again in a moment."),
    "sign_in_unavailable": Meaning(503, True, "Your sign-in cannot be checked. Please try again in a moment."),
    "undelivered": Meaning(502, True, "A webhook or an email could not be delivered."),
    "invalid_setup": Meaning(500, False, "The bot or its settings are not valid."),
    "internal": Meaning(500, False, f"Something went wrong on our side. {_OWNER}"),
}


class ThreadkeepError(Exception):
    """Anything that Threadkeep could not do.

    `code` is stable, `message` is safe to show to the person chatting, and `retryable` says whether the same
    request can succeed later. `hint` is for the owner's log: it names the cause and never holds conversation text.
    """

    def __init__(
        self, code: str, message: str | None = None, *, retry_after: float | None = None, hint: str | None = None
    ) -> None:
        self.code = code
        self.status, self.retryable, default = CODES[code]
        self.message = message or default
        self.retry_after = retry_after
        self.hint = hint
        super().__init__(f"{self.message} ({hint})" if hint else self.message)

    def __reduce__(self) -> tuple[object, ...]:
        """For pickle, which would otherwise take the text for the code."""
        return ThreadkeepError, (self.code, self.message), {**self.__dict__, "args": self.args}
