"""A file of any format as named columns, streamed in blocks of rows."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbflow.data.limits import check_columns
from rbflow.data.options import ReadOptions
from rbflow.data.tables import names
from rbflow.data.tables.cells import as_text
from rbflow.data.tables.layout import Layout, Record, find_layout, find_separator
from rbflow.data.tables.workbooks import Sheet, loaded_sheets, streamed_sheets
from rbflow.errors import RBFlowError, setting, suggestion

BLOCK_CELLS = 250_000
MIN_BLOCK_ROWS = 200  # a wide table pays for each column of each block
HEAD_ROWS = 100
MAX_LINE = 10_000_000
_ARFF_WORD = r"""(?>'(?:\\.|[^'])*+'|"(?:\\.|[^"])*+"|[^\s,{}]++)"""


class Block(NamedTuple):
    """Row numbers, and columns: trimmed text with no nulls, or Parquet's numbers and times."""

    rows: NDArray[np.int64]
    columns: list[pa.Array]


@dataclass
class OpenTable:
    names: list[str]
    blocks: Iterator[Block]
    has_header: bool = True
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    categorical: list[int] = field(default_factory=list)  # positions, where the format says so
    warnings: list[str] = field(default_factory=list)  # Of cells that might have been data.
    captioned: bool = False


@contextmanager
def open_table(
    path: Path, options: ReadOptions, known: Sequence[str], captions: bool = True
) -> Iterator[OpenTable]:
    """`known` are names to expect in the header, and `captions` allows rows of those under it.

    A library's failure becomes one clear error.
    """
    if not path.is_file():
        beside = [other.name for other in islice(path.parent.glob("*.*"), 1000)]
        problem = "is a folder, not a table" if path.is_dir() else "does not exist"
        raise RBFlowError(f"{path} {problem}.{suggestion(path.name, beside)}")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsb", ".numbers", ".zip", ".json", ".jsonl"):
        raise RBFlowError(
            f"{path.name}: rbflow does not read {suffix} files. Use CSV, .xlsx, Parquet or ARFF."
        )
    readers: dict[str, Callable[..., OpenTable]] = {
        **dict.fromkeys([".xlsx", ".xlsm"], partial(_workbook, streamed_sheets, captions=captions)),
        **dict.fromkeys([".xls", ".ods"], partial(_workbook, loaded_sheets, captions=captions)),
        **dict.fromkeys([".parquet", ".pq"], _parquet),
        ".arff": _arff,
    }
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            reader = readers.get(suffix, partial(_delimited, captions=captions))
            table = reader(stream, path.name, options, known)
            check_columns(len(table.names), path.name)
            yield table
    except MemoryError:  # Arrow's is one of its own errors too.
        raise
    except UnicodeError as error:
        raise RBFlowError(
            f"{path.name} is not {options.encoding} text. Save it as UTF-8, or set "
            f"{setting('data.encoding')}, for example to cp1252 or utf-16."
        ) from error
    except (
        OSError,
        EOFError,
        zlib.error,
        BadZipFile,
        ParseError,
        csv.Error,
        pa.ArrowException,
    ) as e:
        raise RBFlowError(
            f"{path.name} cannot be read: {' '.join(str(e).split()).rstrip('.')}. "
            "Check that the file is whole, and is what its name says."
        ) from e


def _lines(stream: IO[bytes], file: str, options: ReadOptions) -> Iterator[str]:
    with io.TextIOWrapper(stream, encoding=options.encoding) as text:
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise RBFlowError(f"{file} has a line past the limit of {MAX_LINE:,} characters.")
            if "\0" in line:
                raise UnicodeError
            yield line.lstrip("\ufeff").rstrip(" \n") + "\n"


def _delimited(
    stream: IO[bytes], file: str, options: ReadOptions, known: Sequence[str], captions: bool
) -> OpenTable:
    lines = _lines(stream, file, options)
    head = list(islice(lines, HEAD_ROWS + (0 if options.header == "auto" else options.header)))
    separator = find_separator(head, known) if options.separator == "auto" else options.separator
    records = _records(chain(head, lines), separator, file)
    first = list(islice(records, len(head)))
    layout = _layout(first, file, options, known, captions)
    body = chain((record for record in first if record[0] >= layout.first_row), records)
    return _table(layout, body, file, separator)


def _records(lines: Iterable[str], separator: str, file: str) -> Iterator[Record]:
    # An unclosed quote swallows the end mark, which is how it is told from a closed one.
    reader = csv.reader(chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    number = 0
    with suppress(csv.Error):  # or it runs on until the cell is too long
        for row in reader:
            if row == ["\0"]:
                return
            if row and row[-1].endswith("\0"):
                break
            number += 1
            yield number, row
    raise RBFlowError(
        f'{file}, row {number + 1}: a quote (") opens and never closes, or a cell is past the '
        f"limit of {csv.field_size_limit():,} characters."
    )


def _workbook(
    sheets_of: Callable[[IO[bytes]], dict[str, Sheet]],
    stream: IO[bytes],
    file: str,
    options: ReadOptions,
    known: Sequence[str],
    captions: bool,
) -> OpenTable:
    sheets, heads = sheets_of(stream), {}
    for title, sheet in sheets.items():
        with closing(sheet.records()) as rows:
            heads[title] = list(islice((record for record in rows if any(record[1])), HEAD_ROWS))
    title = _choose_sheet(heads, file, options.sheet, known)
    layout = _layout(heads[title], file, options, known, captions)
    table = _table(layout, sheets[title].body(layout.first_row), file, None)
    if len(sheets) > 1:
        table.notes.append(f"Read the sheet {title!r}; {setting('data.sheet')} chooses another.")
    return table


def _choose_sheet(
    heads: dict[str, list[Record]], file: str, sheet: str | int | None, known: Sequence[str]
) -> str:
    titles = list(heads)
    if sheet is None:
        filled = [title for title in titles if len(heads[title]) > 1] or titles[:1]
        named = [
            title
            for title in filled
            if any(len(names.locate(known, row)) == len(known) for _, row in heads[title])
        ]
        if len(named or filled) == 1:
            return (named or filled)[0]
    elif found := names.locate([str(sheet)], titles):
        return titles[found[str(sheet)]]
    elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(titles):
        return titles[int(sheet) - 1]
    problem = "has several sheets" if sheet is None else f"has no sheet {sheet!r}"
    raise RBFlowError(
        f"{file} {problem}. Set {setting('data.sheet')} to one of {names.listing(titles)}."
    )


def _parquet(stream: IO[bytes], file: str, options: ReadOptions, known: Sequence[str]) -> OpenTable:
    import pyarrow.parquet

    source = pyarrow.parquet.ParquetFile(stream)
    header = [n for n in source.schema_arrow.names if not re.fullmatch(r"__index_level_\d+__", n)]

    def blocks() -> Iterator[Block]:
        done = 0
        for batch in source.iter_batches(
            max(1000, BLOCK_CELLS // max(len(header), 1)), columns=header
        ):
            columns = [c if is_typed(c) else text_of(c) for c in batch.columns]
            yield Block(np.arange(len(batch)) + done + 1, columns)
            done += len(batch)

    types = {column.name: column.type for column in source.schema_arrow}
    declared = [j for j, name in enumerate(header) if pa.types.is_dictionary(types[name])]
    return OpenTable(names.unique(header), blocks(), categorical=declared)


def _arff(stream: IO[bytes], file: str, options: ReadOptions, known: Sequence[str]) -> OpenTable:
    import arff

    try:
        content = arff.load(map(_arff_line, _lines(stream, file, options)))
    except (UnicodeError, RBFlowError):
        raise
    except (arff.ArffException, ValueError) as error:
        # liac-arff's own str() fails if the faulty cell holds a percent sign.
        reason = getattr(error, "message", None) or str(error)
        reason = reason.replace("line %d", f"line {getattr(error, 'line', '')}")
        raise RBFlowError(f"{file} is not valid ARFF: {reason}") from error
    header = [name for name, _ in content["attributes"]]
    declared = [j for j, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)]
    body = ((n, [as_text(value) for value in row]) for n, row in enumerate(content["data"], 1))
    return OpenTable(names.unique(header), _blocks(body, len(header), file), categorical=declared)


def _arff_line(line: str) -> str:
    """liac-arff has no dates, truncates integers, and takes no tab or comment in a declaration."""
    if not line.lstrip().startswith("@"):
        return line
    line = re.sub(r"""\s%[^'"}]*$""", "", line.replace("\t", " "))
    if not (attribute := re.match(rf"(?i)(\s*@attribute +{_ARFF_WORD} +)(.*)", line)):
        return re.sub(r"(?i)(@relation).*", r"\1 table", line)
    name, kind = attribute[1], attribute[2].strip()
    # On a malformed list, liac-arff's own pattern takes exponential time.
    if kind.startswith("{") and not re.fullmatch(rf"\{{(?: *{_ARFF_WORD}? *[,}}])++(?<=\}})", kind):
        raise ValueError(f"in {name.strip()!r}, close the braces and quote values with spaces.")
    return name + ("string" if re.match(r"(?i)date|integer", kind) else kind)


def is_typed(column: pa.Array) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp)
    return any(is_kind(column.type) for is_kind in kinds)


def text_of(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return text_of(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    values = column.to_pylist()
    flat = map(str, values) if pa.types.is_nested(column.type) else map(as_text, values)
    return pa.array(flat, pa.string())


def joined(blocks: Sequence[Block]) -> Block:
    columns = zip(*(block.columns for block in blocks), strict=True)
    return Block(np.concatenate([b.rows for b in blocks]), [pa.concat_arrays(c) for c in columns])


def _layout(
    records: list[Record], file: str, options: ReadOptions, known: Sequence[str], captions: bool
) -> Layout:
    trimmed = [(number, [as_text(cell) for cell in row]) for number, row in records]
    filled = [record for record in trimmed if any(record[1])]
    if not filled:
        raise RBFlowError(f"{file} is empty.")
    check_columns(max(len(row) for _, row in filled), file)
    return find_layout(filled, options.header, known, captions)


def _table(layout: Layout, body: Iterator[Record], file: str, separator: str | None) -> OpenTable:
    if layout.row_names:
        body = ((number, row[1:]) for number, row in body)
    blocks = _blocks(body, layout.width, file)
    header = names.unique(layout.header or [""] * layout.width)
    table = OpenTable(header, blocks, layout.header is not None, separator)
    if layout.titles:
        table.notes.append(
            f"Skipped {layout.titles} row(s) above the table; {setting('data.header')} names the "
            "header's row."
        )
    table.captioned = layout.captioned
    if layout.row_names:
        table.warnings.append(
            "The header is one name short, so each row's first cell is left out as its name. If it "
            "is another column that has no name, add one."
        )
    if layout.header_rows > 1:
        table.warnings.append(
            f"Read the first {layout.header_rows} rows of the table as its header; "
            f"{setting('data.header')} names a single row."
        )
    if layout.header is None:
        table.notes.append(
            f"Read with no header, so the columns are {header[0]} to {header[-1]}; "
            f"{setting('data.header')} overrules that."
        )
    return table


def _blocks(records: Iterator[Record], width: int, file: str) -> Iterator[Block]:
    while some := list(islice(records, max(MIN_BLOCK_ROWS, BLOCK_CELLS // width))):
        yield _block(some, width, file)


def _block(records: list[Record], width: int, file: str) -> Block:
    """Empty lines go, short rows are padded, and a long row is an error."""
    numbers, flat = [], []
    for number, row in records:
        if width > 1 and len(row) < 2 and not "".join(row).strip():
            continue
        if len(row) > width and "".join(row[width:]).strip():
            raise RBFlowError(
                f"{file}, row {number} has {len(row)} cells, but the table has {width} columns. "
                "Put quotes around a cell that holds the separator, or set "
                f"{setting('data.separator')} or {setting('data.header')}."
            )
        numbers.append(number)
        flat += row if len(row) == width else (row + [""] * width)[:width]
    cells = pc.utf8_trim_whitespace(pa.array(flat, pa.string()))
    starts = np.arange(len(numbers)) * width
    return Block(np.array(numbers, np.int64), [cells.take(starts + j) for j in range(width)])
