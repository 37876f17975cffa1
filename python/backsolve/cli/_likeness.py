"""Whether two names may mean the same quantity. A likeness is only ever offered to the user, never acted on."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher

_UNIT = re.compile(
    r"[kmcμn]?(g|m|l|s)|[kmg]?(pa|w|j|n|v|hz)|[cfkhd]|deg|bar|psi|lbs?|ft|pct|percent|ppm|rpm"
    r"|(sec|second|min|minute|hr|hour|day|week|month|year)s?"
)
_SHORTEST_WORD = 3  # a shorter one, such as the "a" of "plan a", counts only at the start of a name
_SHORTEST_STUB = 4  # of a word cut short: "temp" is "temperature", but "age" is not "agent"
_TYPO = 0.8  # difflib's ratio for one wrong letter in five


class Wording:
    """A name as its words and numbers, without case, accents, punctuation or what it has in brackets."""

    def __init__(self, name: str) -> None:
        self.name = name
        text = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
        text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).casefold()
        self._words = _words(re.sub(r"[(\[{].*?[)\]}]", " ", text)) or _words(text)
        self._all_words = set(_words(text))
        self._numbers = [word for word in self._words if word.isdigit()]
        self.letters = "".join(self._words)
        has_unit = len(self._words) > 1 and _UNIT.fullmatch(self._words[-1])
        self._stem = "".join(self._words[:-1]) if has_unit else self.letters

    def nearest(self, others: Sequence["Wording"]) -> "Wording | None":
        alike = [other for other in others if self._is_like(other)]
        return max(alike, key=lambda other: _ratio(self.name.casefold(), other.name.casefold()), default=None)

    def _is_like(self, other: "Wording") -> bool:
        if not self.letters or not other.letters:
            return False
        if self._stem == other._stem or self._is_within(other) or other._is_within(self):
            return True
        # x1 is no slip for x2, nor height for weight.
        if self._numbers != other._numbers or self.letters[0] != other.letters[0]:
            return False
        short, long = sorted((self._stem, other._stem), key=len)
        return _is_same_word(short, long) or sorted(short) == sorted(long) or _ratio(short, long) >= _TYPO

    def _is_within(self, other: "Wording") -> bool:
        return all(any(_is_same_word(word, theirs) for theirs in other._all_words) for word in self._words) and (
            len(self.letters) >= _SHORTEST_WORD or other._words[: len(self._words)] == self._words
        )


def _words(text: str) -> list[str]:
    return re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", text)  # numbers without their leading zeros


def _is_same_word(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return short == long or (len(short) >= _SHORTEST_STUB and not short.isdigit() and long.startswith(short))


def _ratio(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
