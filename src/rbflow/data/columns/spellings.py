"""Which spellings are the same category, in Python and as ONNX nodes.

An exact match comes first, then one of the `folded` text, then of a hash, and last of `likeness`.
ONNX can neither trim text nor fold its case, but it can match regular expressions.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from rbflow.data.columns.base import FEWEST_ROWS, Node
from rbflow.data.tables.cells import MISSING_WORDS, as_text

TRUTHS = {"true": 1, "yes": 1, "1": 1, "y": 1, "t": 1, "false": 0, "no": 0, "0": 0, "n": 0, "f": 0}
_LONGEST = 20_000  # Characters in one pattern, since a runtime limits its compiled size.
_SPACE = r"[\s\p{Z}]"


def folded(text: str) -> str:
    """Without differences of case and spacing, leading zeros, or a final '.' or '.0'."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    digits = re.fullmatch(r"0*([0-9]+)(\.0*)?", word)
    return digits[1] if digits else word.rstrip(". ") or word


def likeness(text: str) -> object:
    """What survives another program's reading: NA becomes missing, 1.50 1.5 and TRUE 1."""
    if text.lower() in MISSING_WORDS:
        return ""
    with suppress(ValueError):
        if abs(number := float(text)) < 1e15:  # Longer codes would share a float.
            return number
    return {"true": 1.0, "false": 0.0}.get(word := folded(text), word)


def grouped(texts: Iterable[str], key: Callable[[str], Any]) -> dict[Any, list[str]]:
    found: dict[Any, list[str]] = {}
    for text in texts:
        found.setdefault(key(text), []).append(text)
    return found


def digest(text: str) -> int:
    """A hash that ONNX Runtime can compute too: of the words, with ASCII letters in lower case."""
    from sklearn.utils import murmurhash3_32

    words = text.encode(errors="replace").lower().split()
    return sum(k * int(murmurhash3_32(word, positive=True)) for k, word in enumerate(words, 1))


@dataclass(frozen=True)
class Vocabulary:
    """Each category's slot, by its spellings or, where those may not be saved, by their hashes."""

    spellings: dict[str, int]
    hashes: list[int]
    hashed_slots: list[int]

    @classmethod
    def of(cls, slots: dict[str, int], rows: dict[str, int]) -> Self:
        """Of spellings with these slots and numbers of rows, those of few rows are hashed.

        Words for a missing value or a truth identify nobody. Nor can a hash tell AA from Aa.
        """
        hidden = [
            text
            for word, texts in grouped(slots, folded).items()
            if sum(rows[text] for text in texts) < FEWEST_ROWS
            and len({slots[text] for text in texts}) == 1
            and word not in TRUTHS
            and all(text.lower() not in MISSING_WORDS for text in texts)
            for text in texts
        ]
        named = {text: slots[text] for text in sorted(slots.keys() - hidden)}
        found = {digest(as_text(likeness(text))): slots[text] for text in hidden}
        for text in hidden:  # ONNX folds only ASCII, so other forms are listed for it.
            forms = {text.upper(), text.lower(), text.title(), unicodedata.normalize("NFD", text)}
            for form in {folded(text), text, *(() if text.isascii() else forms)}:
                found[digest(form)] = slots[text]
        return cls(named, hashes := sorted(found), [found[one] for one in hashes])

    @cached_property
    def _by_hash(self) -> dict[int, int]:
        return dict(zip(self.hashes, self.hashed_slots, strict=True))

    @cached_property
    def _by_likeness(self) -> dict[object, str]:
        return self._unambiguous(likeness)

    @cached_property
    def _by_fold(self) -> dict[str, str]:
        """With all words for true and false. Letters count only if there is nothing else."""
        found = self._unambiguous(folded)
        only = not self.hashes and all(word in TRUTHS or likeness(word) == "" for word in found)
        for truth in 0, 1:
            words = [w for w, t in TRUTHS.items() if t == truth and (only or w not in {*"yntf"})]
            known = [text for text in self.spellings if folded(text) in words]
            if len({self.spellings[text] for text in known}) == 1:
                found = dict.fromkeys(words, known[0]) | found
        return found

    def _unambiguous(self, key: Callable[[str], Any]) -> dict[Any, str]:
        groups = grouped(self.spellings, key).items()
        return {one: own[0] for one, own in groups if len({self.spellings[t] for t in own}) == 1}

    def match(self, text: str) -> tuple[int, str]:
        """The slot, or -1, and a spelling that a new fit would put into the same category."""
        if text in self.spellings:
            return self.spellings[text], text
        if (known := self._by_fold.get(word := folded(text))) is not None:
            return self.spellings[known], text if folded(known) == word else known
        if self.hashes and (slot := self._by_hash.get(digest(word))) is not None:
            return slot, text
        if (known := self._by_likeness.get(key := likeness(text))) is not None:
            return self.spellings[known], known
        return self._by_hash.get(digest(as_text(key)), -1) if self.hashes else -1, text

    def graph(self, node: Node, texts: str, blanks: Iterable[str]) -> tuple[str, str]:
        """The slots of `texts` [n], and which are missing. `blanks` are the user's words for it."""
        slots, named = node("Expand", -1, node("Shape", texts)), self.spellings
        alike = [(k, t) for k, t in self._by_likeness.items() if k == "" or isinstance(k, float)]
        slots = _matched(node, texts, slots, {_alike(key): named[text] for key, text in alike})
        if self.hashes:
            table = {"keys_int64s": self.hashes, "values_int64s": self.hashed_slots}
            found = node("ai.onnx.ml.LabelEncoder", _digests(node, texts), **table)  # Or -1.
            slots = node("Where", node("Less", found, 0), slots, found)
        folds = {_folding(word, text): named[text] for word, text in self._by_fold.items()}
        slots = _matched(node, texts, slots, folds)
        exact = {t: slot for t, slot in named.items() if self._by_fold.get(folded(t)) != t}
        exact |= dict.fromkeys(blanks, self.match("")[0])
        slots = _matched(node, texts, slots, {_literal(t): slot for t, slot in exact.items()})
        missing = "|".join([_alike(""), *map(_literal, blanks)])
        return slots, node("RegexFullMatch", texts, pattern=_padded(missing))


def _matched(node: Node, texts: str, slots: str, forms: dict[str, int]) -> str:
    """The `slots`, but where a pattern of the `forms` matches, its own."""
    for slot, some in grouped(forms, forms.get).items():
        count = min(1 + sum(map(len, some)) // _LONGEST, len(some))
        for pattern in (_padded("|".join(some[start::count])) for start in range(count)):
            slots = node("Where", node("RegexFullMatch", texts, pattern=pattern), slot, slots)
    return slots


def _padded(pattern: str) -> str:
    return f"{_SPACE}*(?:{pattern}){_SPACE}*"


def _digests(node: Node, texts: str) -> str:
    """`digest`, of whole numbers without their leading zeros. An empty word hashes to 0."""
    whole = node("RegexFullMatch", texts, pattern=r" *0*\d{1,15}(\.0*)? *")
    numbers = node("Cast", node("Where", whole, texts, ["0"]), to="DOUBLE")
    digits = node("Cast", node("Cast", numbers, to="INT64"), to="STRING")
    how = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}
    lower = node("StringNormalizer", node("Where", whole, digits, texts), **how)
    words = node("StringSplit", lower, outputs=2)[0]
    hashes = node("Cast", node("com.microsoft.MurmurHash3", words, positive=1), to="INT64")
    return str(node("ReduceSum", node("CumSum", hashes, 1, reverse=1), [1], keepdims=0))


def _folding(word: str, text: str) -> str:
    """The spellings that fold to the `word`, as `text` may."""
    if word.isdigit():
        return rf"0*{_literal(word)}(?:\.0*)?"
    forms = _literal(word, *[text.rstrip(". ") or text] * (folded(text) == word))
    dots = r"\.*" if word.strip(".") else ""
    return f"(?i:{forms}){dots}".replace(_literal(" "), f"{_SPACE}+")


def _alike(key: Any) -> str:
    """The spellings that have this `likeness`, beyond those that fold alike."""
    if key == "":
        return f"(?i:{_literal(*MISSING_WORDS)})"
    whole, _, part = np.format_float_positional(abs(key)).partition(".")
    digits = f"0*{whole}" if whole != "0" else "0*" if part else "0+"
    sign = "-" if key < 0 else r"\+?"
    return rf"{_literal(repr(key))}|{sign}{digits}(?:\.{part}0*){'' if part else '?'}"


def _literal(*texts: str) -> str:
    forms = {unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")}
    return "|".join(
        "".join(c if c.isalnum() and c.isascii() else rf"\x{{{ord(c):x}}}" for c in form)
        for form in sorted(forms)
    )
