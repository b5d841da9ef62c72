"""Weka's ARFF, dense or sparse, and KEEL's dialect of it.

SciPy's reader takes no strings, sparse rows, accents or KEEL headers, and loses how a label was
typed, so the few rules of the format are spelled out here.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

import numpy as np
import pyarrow as pa

from robustkernel._tables.cells import BLANKS, tidy
from robustkernel._tables.column import Column
from robustkernel._tables.formats.grid import to_tables
from robustkernel._tables.formats.header import Row
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, counted, listed, quoted
from robustkernel._tables.table import Table

# Quoted text, a comment, a mark, or a word.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{},]|[^\s{},%]+""")
_PLAIN_ROW = re.compile(r"""[^\s{}%'"]*""")
_TYPE = re.compile(r"(numeric|real|integer|string|date)\b", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_STRPTIME = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "hh": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "'": "",
}
_DATE_FIELD = re.compile("|".join(_STRPTIME))

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Attribute:
    """`kind` is a type's name in lower case, or "nominal" with its declared `values`."""

    name: str
    kind: str
    values: tuple[str, ...] = ()
    date_format: str = ""  # in Java's letters

    @property
    def omitted(self) -> str:
        """The value of a cell that a sparse row leaves out."""
        return self.values[0] if self.values else "0"


def read(source: str, lines: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    stripped = enumerate(map(str.strip, lines), start=1)
    content = ((number, line) for number, line in stripped if line and line[0] != "%")
    attributes, target = _header(source, content)
    names, omitted = [each.name for each in attributes], [each.omitted for each in attributes]
    weights: dict[int, float] = {}

    def rows() -> Iterator[Row]:
        for number, line in content:
            cells, weight = _row(f"{source}, row {number}", line, omitted)
            if weight is not None:
                weights[number] = weight
            yield number, cells

    for table in to_tables(source, names, rows(), replace(options, decimal=".")):
        declared = map(_as_declared, table.columns.values(), attributes)
        table = replace(table, columns={column.name: column for column in declared}, target=target)
        if weights:
            table = replace(table, weights=np.array([weights.pop(n, 1.0) for n in table.rows]))
        yield table


def _header(source: str, lines: Lines) -> tuple[list[Attribute], str]:
    """Return the attributes, and the name of the one that holds the labels."""
    attributes: list[Attribute] = []
    target = None
    for number, line in lines:
        keyword, *rest = _tokens(line)
        if keyword.lower() == "@data" and attributes:
            called_class = (each.name for each in attributes if each.name.lower() == "class")
            return attributes, target or next(called_class, attributes[-1].name)
        if keyword.lower() == "@attribute" and len(rest) > 1:
            attributes.append(_attribute(f"{source}, row {number}", *rest))
        elif keyword.lower() in ("@output", "@outputs") and rest:
            target = _unquote(rest[0])
        elif keyword.lower() not in ("@relation", "@input", "@inputs"):
            raise InputError(
                f"{source}, row {number}: an ARFF header needs '@attribute NAME TYPE' lines and "
                "then '@data'. Correct the line, or start it with % if it is a comment."
            )
    raise InputError(f"{source} has no '@data' line: it is cut short, or it is not ARFF.")


def _attribute(place: str, name: str, *declaration: str) -> Attribute:
    if declaration[0] == "{" and declaration[-1] == "}":
        inside = list(declaration[1:-1])
        # Rows may be split either way, so the values of both ways are declared.
        ways = _between_commas(inside) + _words(inside) if "," in inside else _words(inside)
        return Attribute(_unquote(name), "nominal", tuple(dict.fromkeys(filter(None, ways))))
    if kind := _TYPE.match(declaration[0]):
        return Attribute(_unquote(name), kind[1].lower(), (), " ".join(_words([*declaration[1:]])))
    raise InputError(
        f"{place}: attribute {quoted(_unquote(name))} has the type {quoted(declaration[0])}. Use "
        "numeric, string, date or {VALUE, ...}, and put quotes around a name with spaces."
    )


def _row(place: str, line: str, omitted: list[str]) -> tuple[list[str], float | None]:
    """Return the cells, and the weight in braces that may follow them."""
    if _PLAIN_ROW.fullmatch(line) and line.count(",") == len(omitted) - 1:
        return line.split(","), None
    tokens, weight = _tokens(line), None
    while tokens and tokens[-1] == "," and "}" in tokens:
        tokens.pop()
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        tokens, weight = tokens[:-3], _weight(place, tokens[-2])
        tokens = tokens[:-1] if tokens[-1] == "," else tokens
    if tokens[:1] == ["{"] and tokens[-1] == "}":
        return _sparse_cells(place, _words(tokens[1:-1]), omitted), weight
    return _dense_cells(place, tokens, len(omitted)), weight


def _weight(place: str, text: str) -> float:
    try:
        if 0 <= (weight := float(text)) < np.inf:
            return weight
    except ValueError:
        pass
    raise InputError(f"{place}: the weight in braces is {quoted(text)}. Use a number, 0 or more.")


def _dense_cells(place: str, tokens: list[str], count: int) -> list[str]:
    """Weka splits at commas and spaces alike. Other writers leave gaps and spaces unquoted."""
    words, fields = _words(tokens), _between_commas(tokens)
    if len(words) == count and (len(fields) != count or all(fields[:-1])):
        return words
    if len(fields) >= count and not any(fields[count:]):
        return fields[:count]
    raise InputError(
        f"{place} has {counted(len(words), 'value')}, but the header declares "
        f"{counted(count, 'attribute')}. Correct or remove the row."
    )


def _sparse_cells(place: str, words: list[str], omitted: list[str]) -> list[str]:
    cells, indices = omitted.copy(), words[::2]
    valid = {int(index) for index in indices if index.isdecimal() and int(index) < len(cells)}
    if 2 * len(valid) != len(words):
        raise InputError(
            f"{place}: a sparse row needs 'INDEX VALUE' pairs, with different indices from 0 to "
            f"{len(cells) - 1}. Correct or remove the row."
        )
    for index, value in zip(indices, words[1::2], strict=True):
        cells[int(index)] = value
    return cells


def _as_declared(column: Column, attribute: Attribute) -> Column:
    if attribute.kind == "date":
        return replace(column, cells=_iso_dates(column, attribute.date_format), declared_date=True)
    if attribute.kind not in ("nominal", "string"):
        if column.parsed.words.any():
            column.numbers()
        return column
    if attribute.kind == "nominal":
        allowed = BLANKS.union(map(tidy, attribute.values))
        if strays := [text for text in column.texts.values if text not in allowed]:
            raise InputError(
                f"{column.place(column.texts.first(strays[0]))}: {quoted(strays[0])} is not among "
                f"the declared values ({listed(attribute.values)}). Correct it, or declare it."
            )
    return replace(column, cells=column.cells.dictionary_encode())


def _iso_dates(column: Column, java: str) -> pa.Array:
    """Rewrite the cells that follow the declared format. Others are read as any date is."""
    pattern = _DATE_FIELD.sub(lambda field: _STRPTIME[field[0]], java.replace("%", "%%"))
    texts = column.texts
    written = list(texts.values)
    for position, text in enumerate(written):
        with suppress(ValueError, re.error):
            written[position] = text and str(datetime.strptime(text, pattern))
    return pa.array(written, pa.string()).take(texts.codes)


def _tokens(line: str) -> list[str]:
    return list(takewhile(lambda token: token[0] != "%", _TOKEN.findall(line)))


def _words(tokens: list[str]) -> list[str]:
    return [_unquote(token) for token in tokens if token != ","]


def _between_commas(tokens: list[str]) -> list[str]:
    fields: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            fields.append([])
        else:
            fields[-1].append(_unquote(token))
    return [" ".join(field) for field in fields]


def _unquote(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return value
