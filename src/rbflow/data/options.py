"""The parameters that settle what a file leaves open: `data.<name>` in params.yaml."""

import codecs
from dataclasses import dataclass
from typing import Any, Literal

from rbflow.errors import RBFlowError, setting

SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. "auto" takes it from the file.

    Parameters
    ----------
    separator : str, default="auto"
        One character, "tab" or "space".
    decimal : {"auto", ".", ","}, default="auto"
        The decimal mark, which settles ``1,234``.
    header : bool, int or "auto", default="auto"
        Whether there is a header, or its row number.
    encoding : str, default="utf-8"
        The encoding of a text file, such as "cp1252".
    sheet : str or int, default=None
        A workbook's sheet, by name or by a number from 1.
    date_order : {"auto", "dmy", "mdy"}, default="auto"
        Settles ``01/02/2024``.
    missing : tuple of str, default=()
        More words that mean a missing value.
    """

    separator: str = "auto"
    decimal: Literal["auto", ".", ","] = "auto"
    header: bool | int | Literal["auto"] = "auto"
    encoding: str = "utf-8"
    sheet: str | int | None = None
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if hasattr(value, "tolist"):  # NumPy's booleans, numbers and arrays.
                object.__setattr__(self, name, value.tolist())
        words: Any = self.missing
        words = words if isinstance(words, list | tuple | set) else [] if words is None else [words]
        object.__setattr__(self, "missing", tuple(str(word).strip() for word in words))
        separator = SEPARATOR_WORDS.get(self.separator, str(self.separator))
        object.__setattr__(self, "separator", separator)
        rules = {
            "separator": (
                separator == "auto" or (len(separator) == 1 and separator not in '"\r\n'),
                "auto, tab, space or one character",
            ),
            "decimal": (self.decimal in ("auto", ".", ","), "auto, '.' or ','"),
            "header": (
                self.header == "auto" or (isinstance(self.header, int) and self.header >= 0),
                "auto, true, false or the header's row number",
            ),
            "encoding": (_is_encoding(self.encoding), "an encoding such as cp1252 or utf-16"),
            "date_order": (self.date_order in ("auto", "dmy", "mdy"), "auto, dmy or mdy"),
        }
        faults = [
            f"{setting(f'data.{name}')} must be {allowed}; got {getattr(self, name)!r}."
            for name, (fine, allowed) in rules.items()
            if not fine
        ]
        if faults:
            raise RBFlowError(" ".join(faults))


def _is_encoding(name: str) -> bool:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, TypeError):
        return False
    return True
