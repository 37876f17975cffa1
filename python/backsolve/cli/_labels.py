"""Categories' labels as tables and options spell them."""

import re
import unicodedata
from collections import Counter

from .._arguments.categories import LabelError, Labels, explain_unknown, why_no_category

MISSING = r"^(|NA|(?i:n/a|nan|#n/a)|#[A-Z/0]+[!?])$"  # as R, people and spreadsheets write it; Na is sodium
_TRUTH = {"false": False, "true": True}
_DATE_OR_CODE = re.compile(r"\d+([-./])\d+\1\d+.*|\d+:\d\d:\d\d.*|\d{4}-\d\d|\d+[-. ]+[^\W\d]{3,9}[-., ]+\d+")


def position_of(place: str, text: str | None, labels: Labels) -> int:
    """Spaces round a label do not count, nor does the apostrophe that guards text in a spreadsheet."""
    text = text or ""
    spellings = list(map(str, labels))
    for spelled in (text, text.strip(), text.strip().removeprefix("'")):
        if spelled in spellings:
            return spellings.index(spelled)
    word = text.strip()
    if isinstance(labels[0], bool):
        word = {"0": "false", "1": "true"}.get(word, word)
    if len(alike := [k for k, label in enumerate(spellings) if _key(label) == _key(word)]) == 1:
        return alike[0]
    raise LabelError(f"{place} is {explain_unknown(None if re.match(MISSING, word) else word, labels)}")


def labels_among(counts: Counter[str]) -> Labels:
    """From how often each text is seen. One that has several spellings keeps the commonest."""
    spellings = {_key(text): text for text, _ in reversed(counts.most_common())}
    if spellings.keys() <= _TRUTH.keys():
        return tuple(sorted(_TRUTH[word] for word in spellings))
    if reason := why_no_category(list(_by_key(counts).values())):
        raise LabelError(reason)
    return tuple(sorted(spellings.values()))


def seen_once(counts: Counter[str]) -> list[str]:
    """The labels that may be slips of the hand."""
    totals = _by_key(counts)
    return [text for text in counts if totals[_key(text)] == 1]


def why_no_setting(counts: Counter[str], n_rows: int) -> str | None:
    """Why a column that could be a category is unlikely to be meant as an input."""
    if 2 * counts.total() < n_rows:
        return "it is mostly empty"
    if len(_by_key(counts)) == 1:
        return "it has only one label"
    return "it holds dates or codes" if all(map(_DATE_OR_CODE.fullmatch, counts)) else None


def _by_key(counts: Counter[str]) -> Counter[str]:
    totals = Counter[str]()
    for text, count in counts.items():
        totals[_key(text)] += count
    return totals


def _key(text: str) -> str:
    """Kinds of space and Unicode forms do not count. Case does, as in Co and CO, except in the words for yes and no."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text.casefold() if text.casefold() in ("yes", "no", *_TRUTH) else text
