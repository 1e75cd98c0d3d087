"""ONNX nodes that find a category however it is spelled, as `CategoryColumn.slots` does.

ONNX can neither trim text nor fold its case, but it can match regular expressions.
"""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper

from rbflow.data.columns.categories import CategoryColumn, likeness
from rbflow.data.tables.cells import MISSING_WORDS, Spelling

OPSET = 20  # The first with RegexFullMatch.
UNSEEN = -1
BLANK = 1000  # Added to the slot of a word for a missing value.
_LONGEST = 20_000  # Characters in one pattern, since a runtime limits its compiled size.
_SPACE = r"[\s\p{Z}]*"


def read_categories(
    exported: onnx.ModelProto, columns: list[CategoryColumn], spelling: Spelling
) -> None:
    """Put an input of text in place of the input 'slots'."""
    graph = exported.graph
    texts, slots = (
        [f"{name}.{j}" for j in range(len(columns))] for name in ("categories", "slots")
    )
    nodes = [helper.make_node("Split", ["categories"], texts, axis=1, num_outputs=len(columns))]

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"text.{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def number(value: Any) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    for column, text, slot in zip(columns, texts, slots, strict=True):
        values, places = f"{text}.values", f"{text}.places"  # Each distinct text is matched once.
        nodes.append(helper.make_node("Unique", [text], [values, f"{text}.firsts", places]))
        found = add("Expand", number(UNSEEN), add("Shape", values))
        for pattern, value in _patterns(column, spelling):
            found = add(
                "Where", add("RegexFullMatch", values, pattern=pattern), number(value), found
            )
        nodes.append(
            helper.make_node("Unsqueeze", [add("Gather", found, places), number([1])], [slot])
        )
    nodes.append(helper.make_node("Concat", slots, ["slots"], axis=1))
    rest = list(graph.node)
    del graph.node[:]
    graph.node.extend(nodes + rest)
    graph.input[-1].name = "categories"
    graph.input[-1].type.tensor_type.elem_type = TensorProto.STRING


def _patterns(column: CategoryColumn, spelling: Spelling) -> list[tuple[str, int]]:
    """Patterns and their slots. Of those that match, the last counts."""

    def slots(texts: Iterable[str]) -> list[int]:
        found, blank = column.lookup(pd.Series(list(texts), dtype=object), spelling)
        return (found + BLANK * blank).tolist()

    loose: dict[int, list[str]] = {}
    strict: dict[int, list[str]] = {}
    for text, slot in zip(column.exact, slots(column.exact), strict=True):
        if (key := likeness(text)) in column.alike and key != "":
            loose.setdefault(slot, []).append(_alike(text, key))
        else:
            strict.setdefault(slot, []).append(_literal(text))
    blank = BLANK + column.alike.get("", UNSEEN)
    loose.setdefault(blank, []).append(f"(?i:{'|'.join(map(_literal, sorted(MISSING_WORDS)))})")
    for word, slot in zip(spelling.missing, slots(spelling.missing), strict=True):
        strict.setdefault(slot, []).append(_literal(word))
    return [
        (f"{_SPACE}(?:{'|'.join(part)}){_SPACE}", slot)
        for forms in (loose, strict)
        for slot, some in forms.items()
        for part in np.array_split(np.array(some, object), 1 + sum(map(len, some)) // _LONGEST)
        if len(part)
    ]


def _alike(text: str, key: object) -> str:
    """The spellings that have this `likeness`."""
    if isinstance(key, str):
        return rf"(?i:{_literal(text.rstrip('.'), key)})\.*".replace(_literal(" "), r"\p{Zs}")
    forms = [_literal(text, repr(key))]
    if abs(number := float(str(key))) < 1e16:
        whole, _, part = np.format_float_positional(abs(number)).partition(".")
        digits = f"0*{whole}" if whole != "0" else "0*" if part else "0+"
        sign = "-" if number < 0 else r"\+?"
        # Bare digits are a code, and only the same digits are that code.
        optional = "" if part or text.isdigit() else "?"
        forms.append(rf"{sign}{digits}(?:\.{part}0*){optional}")
        forms += [rf"\+{digits}"] if number >= 0 and not part else []
        forms += [rf"(?i:{('false', 'true')[int(number)]})\.*"] if number in (0, 1) else []
    return "|".join(forms)


def _literal(*texts: str) -> str:
    forms = {unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")}
    return "|".join(
        "".join(c if c.isalnum() and c.isascii() else rf"\x{{{ord(c):x}}}" for c in form)
        for form in sorted(forms)
    )
