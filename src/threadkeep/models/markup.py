"""Keeping an open model's own markup apart from what people write and read.

A server that does not know a model's template passes its reasoning and its control tokens on as text.
"""

import re

# Servers read such a token in a message as the start of a real turn; a joiner inside it keeps it text.
_TEMPLATE_TOKEN = re.compile(
    r"""<(?= [|｜] | \w{1,32}\|> | /?s> | \[\w+▁ )
      | <(?= (?: (?:start|end)_of_turn | seed:\w+ | (?:reserved|extra_id|SPECIAL)_\d+ )> )
      | \[(?= \|\w+\|\] | /?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]+)\] | e~\[ )
      | \](?= ~!?b[][] )""",
    re.VERBOSE,
)
_THOUGHT = r"(?:\w{1,8}:)?(?:think|thinking|thought)"
_MARKUP = re.compile(
    rf"""(?=[<\[])(?<![\s(]`)(?:   # A tag that opens a code span is being talked about.
      (?P<ends_thought> </{_THOUGHT}> | \[/THINK\] | <channel\|> | <\|channel\|>final<\|message\|> )
    | (?P<hides> <{_THOUGHT}> | \[THINK\] | <\|channel>thought | <\|channel\|>(?:analysis|commentary)
               | <tool_call> | <｜tool▁calls▁begin｜> )
    | (?P<shows> </tool_call> | <｜tool▁calls▁end｜> )
    | (?P<wraps> <response> ) | (?P<unwraps> </response> )
    | <\|(?:start|im_start)\|>assistant | <[|｜][\w▁]{{1,28}}[|｜]> | <(?:start|end)_of_turn>
    )""",
    re.VERBOSE,
)
_LONGEST = 32
_UNFINISHED = re.compile(r"(?:<[|｜]\S*|<[\w/:|]*|\[/?[A-Z]*)\Z")


def escaped(text: str) -> str:
    return _TEMPLATE_TOKEN.sub("\\g<0>\u2060", text)


def unescaped(text: str) -> str:
    """A model copies the joiners that it has read into what it writes."""
    return text.replace("\u2060", "")


class VisibleText:
    """The part of one response that is meant to be read, found as its pieces arrive.

    Some templates open the reasoning themselves, so that only its closing tag is ever seen. Until then it cannot be
    told from an answer. With `wary`, nothing is let out before that tag or the end.
    """

    def __init__(self, *, wary: bool = False) -> None:
        self.wary = wary
        self.began_in_thought = self.ended_thought = False
        self._hidden = False
        self._wrapped = False
        self._kept: list[str] = []
        self._let_out = 0
        self._withdrawn = False
        self._before, self._pending = "  ", ""

    @classmethod
    def of(cls, text: str) -> "VisibleText":
        answer = cls()
        answer.feed(text, last=True)
        return answer

    @property
    def text(self) -> str:
        return "".join(self._kept)

    def feed(self, piece: str, *, last: bool = False) -> str:
        """What may be shown now. Once something that was shown has proved to be reasoning, nothing more is."""
        text, done = self._before + self._pending + piece, len(self._before)
        unfinished = None if last else _UNFINISHED.search(text, max(done, len(text) - _LONGEST))
        end = unfinished.start() if unfinished else len(text)
        for tag in _MARKUP.finditer(text, done):
            if tag.start() >= end:
                break
            self._keep(text[done : tag.start()])
            done = tag.start()
            if self._is_text(tag.lastgroup):
                continue
            self._obey(tag.lastgroup)
            done = tag.end()
        end = max(end, done)
        self._keep(text[done:end])
        self._before, self._pending = text[end - 2 : end], text[end:]
        if self._withdrawn or (self.wary and not last):
            return ""
        new, self._let_out = self._kept[self._let_out :], len(self._kept)
        return "".join(new)

    def _is_text(self, tag: str | None) -> bool:
        """Granite may wrap a whole answer in <response>. Anywhere else that is somebody's XML."""
        if tag == "wraps" and not (self._kept or self._wrapped):
            self._wrapped = True
            return False
        return tag == "wraps" or (tag == "unwraps" and not self._wrapped)

    def _keep(self, text: str) -> None:
        if not self._hidden and (text := text if self._kept else text.lstrip()):
            self._kept.append(text)

    def _obey(self, tag: str | None) -> None:
        if tag == "ends_thought":
            if not self._hidden:
                self.began_in_thought, self._withdrawn = True, self._let_out > 0
                self._kept.clear()
            self.wary, self.ended_thought = False, True
        if tag:
            self._hidden = tag == "hides"
