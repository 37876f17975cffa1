"""Column names as people type them."""

import csv
import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from .._arguments.tables import quote
from ._likeness import Wording

_MOST_OFFERS = 8  # of near names, in one message


def folded(name: str) -> str:
    """Without differences of case, spacing or Unicode form, or the apostrophe that guards text in a spreadsheet."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", name)).strip().removeprefix("'").casefold()


class Names:
    """The columns of a table or a model, to look names up in. An exact match wins over a folded one."""

    def __init__(self, owner: str, kind: str, names: Sequence[str], hint: str = "") -> None:
        self._owner, self._kind, self._names, self._hint = owner, kind, names, hint
        self._alike: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._alike.setdefault(folded(name), []).append(position)

    def get(self, name: str, rivals: Sequence[str] = ()) -> int | None:
        """A name's position, if it is there. A column that is spelled exactly as one of `rivals` belongs to that."""
        alike = self._alike.get(folded(name), [])
        found = [i for i in alike if self._names[i] == name] or [i for i in alike if self._names[i] not in rivals]
        if len(found) > 1:
            raise ValueError(f"{self._owner} has more than one {self._kind} named {name!r}")
        return found[0] if found else None

    def find(self, names: Sequence[str], rivals: Sequence[str] = ()) -> list[int]:
        """The positions of names that must all be there, each once."""
        found = [self.get(name, rivals) for name in names]
        if missing := [name for name, position in zip(names, found, strict=True) if position is None]:
            raise ValueError(
                f"{self._owner} has no {self._kind} {quote(missing)}; it has {quote(self._names)}"
                + (self._hint or self._offer(missing[:_MOST_OFFERS], [*names, *rivals], for_model=bool(rivals)))
            )
        if len(set(found)) < len(found):
            raise ValueError(f"two of {quote(names)} name the same {self._kind} of {self._owner}")
        return [position for position in found if position is not None]

    def near(self, names: Sequence[str], claimed: Collection[str]) -> dict[int, str]:
        """By position, the one of `names` that a column nearly has. One that is named as in `claimed` has none."""
        taken, wordings = set(map(folded, claimed)), [Wording(name) for name in names]
        matches = {}
        for position, own in enumerate(self._names):
            if folded(own) not in taken and (match := Wording(own).nearest(wordings)):
                matches[position] = match.name
        return matches

    def renaming(self, matches: dict[int, str]) -> str:
        """The options that give columns these names."""
        return " ".join(f"--rename {shlex.quote(f'{self._names[i]}={name}')}" for i, name in matches.items())

    def _offer(self, missing: Sequence[str], claimed: Sequence[str], for_model: bool) -> str:
        """A name that was typed can be typed again, but a model's must be given to the column."""
        first = {name: position for position, name in reversed(self.near(missing, claimed).items())}
        matches = {first[name]: name for name in missing if name in first}
        if not matches:
            return ""
        offer = f". Did you mean {quote([self._names[position] for position in matches])}?"
        return f"{offer} Then give {self.renaming(matches)}" if for_model else offer

    def find_listed(self, lists: Iterable[str]) -> list[int]:
        """The same for NAME[,NAME] arguments. One that is a whole name is not split at its commas."""
        return self.find([name for text in lists for name in (split(text) if self.get(text) is None else [text])])


def split(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True)) or [text]
