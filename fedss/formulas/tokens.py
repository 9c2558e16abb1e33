"""The words of a formula or an expression, each with its place."""

import re

from fedss.errors import InputError

MAX_LENGTH = 10_000
KEYWORDS = ("and", "or", "not", "in")


def _pattern(word: str) -> re.Pattern[str]:
    quoted, number = r"""`[^`]+`|"[^"]*"|'[^']*'""", r"(?:\d+\.?|\.\d)\d*[eE][-+]\d+"
    return re.compile(rf"{quoted}|{number}|\*\*|[<>=!]=|<>|{word}(?: +{word})*|\w+|\S")


# Names may hold spaces. In an expression, they end at a keyword.
_IN_FORMULAS = _pattern(r"[\w.]+")
_IN_EXPRESSIONS = _pattern(rf"(?!(?:{'|'.join(KEYWORDS)})(?![\w.]))[\w.]+")


class Tokens:
    def __init__(self, text: str, place: str, *, keywords: bool = False) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"In {place}: it is over {MAX_LENGTH:,} characters long. Shorten it.")
        self.text, self.place, self.at = text, place, 0
        self._found = list((_IN_EXPRESSIONS if keywords else _IN_FORMULAS).finditer(text))

    def __len__(self) -> int:
        """How many are left."""
        return len(self._found) - self.at

    def all(self) -> list[str]:
        return [found[0] for found in self._found]

    def peek(self, ahead: int = 0) -> str:
        return self._found[self.at + ahead][0] if ahead < len(self) else ""

    def take(self) -> str:
        if not self:
            raise self.fault("it ends too soon. Finish it.", self.at)
        self.at += 1
        return self._found[self.at - 1][0]

    def accept(self, *tokens: str) -> str:
        return self.take() if self.peek() in tokens else ""

    def accept_call(self, *functions: str) -> str:
        function = self.accept(*functions) if self.peek(1) == "(" else ""
        if function:
            self.take()
        return function

    def since(self, start: int) -> str:
        """The text from that token to the one last taken."""
        return self.text[self._found[start].start() : self._found[self.at - 1].end()]

    def fault(self, cause: str, at: int | None = None) -> InputError:
        """With a mark under the token last taken, or under the one `at`."""
        at = max(self.at - 1, 0) if at is None else at
        column = self._found[at].start() if at < len(self._found) else len(self.text.rstrip())
        left = max(column - 60, 0)
        line = re.sub(r"\s", " ", self.text[left : column + 30])
        return InputError(f"In {self.place}: {cause}\n  {line}\n  {' ' * (column - left)}^")
