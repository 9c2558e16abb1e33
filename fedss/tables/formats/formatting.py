"""What a sheet's values leave out: hidden rows, percent formats, and formulas with no result."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import IO, Any
from xml.etree import ElementTree

from fedss.errors import InputError

_BUILT_IN_PERCENT = (9, 10)
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format, these scale nothing
# Most sheets have none of these, and need not be parsed a second time.
_HIDDEN = re.compile(rb"""hidden=["'][1t]| ht=["']0[.0]*["']""")
_UNSAVED = re.compile(rb"(?:f>|<(?:\w+:)?f\b[^>]*/>)\s*(?!\s|<(?:\w+:)?v>(?:[^<0]|0[^<]))<")


@dataclass
class Formatting:
    """Rows are counted from 1, and columns from 0."""

    hidden: list[int] = field(default_factory=list)
    percent: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by row
    unsaved: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by column


def read_formatting(file: IO[bytes], sheet: str, name: str) -> Formatting:
    file.seek(0)
    if file.read(2) != b"PK":
        file.seek(0)
        return _of_xls(file.read(), sheet)
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _of_xlsx(archive, sheet)
        content = archive.read("content.xml") if "content.xml" in archive.namelist() else None
    if content is None or re.search(rb'visibility="[cf]|value-type="percentage', content):
        raise InputError(
            f"{name} may have hidden rows or percentages, which fedss cannot make out in this "
            "format. Save it as .xlsx."
        )
    return Formatting()


def _is_percent(number_format: str) -> bool:
    return "%" in _LITERAL.sub("", number_format)


def _of_xls(content: bytes, name: str) -> Formatting:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        sheet = book.sheet_by_name(name)
    except Exception as error:  # it has no one error for a damaged file
        raise ValueError(error) from None
    rows = sorted(sheet.rowinfo_map.items())
    found = Formatting([row + 1 for row, info in rows if info.hidden or not info.height])
    styles = {
        index
        for index, style in enumerate(book.xf_list)
        if _is_percent(getattr(book.format_map.get(style.format_key), "format_str", None) or "")
    }
    for row in range(sheet.nrows if styles else 0):
        for column in range(sheet.row_len(row)):
            if sheet.cell_xf_index(row, column) in styles:
                found.percent[row + 1].append(column)
    return found


def _of_xlsx(archive: zipfile.ZipFile, name: str) -> Formatting:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    path, styles = _sheet_path(archive, book, name), _percent_styles(archive)
    # Libraries that cannot calculate ask for this, and some save 0 as every formula's result.
    placeholders = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    found = Formatting()
    if not styles and not _worth_parsing(archive, path):
        return found
    with archive.open(path) as file:
        row = 0
        for _, element in ElementTree.iterparse(file):
            if element.tag.rpartition("}")[2] == "row":
                row = int(element.get("r", row + 1))
                _add_row(found, row, element, styles, placeholders)
                element.clear()
    return found


def _add_row(
    found: Formatting, row: int, element: Any, styles: set[str], placeholders: bool
) -> None:
    if element.get("hidden") in ("1", "true") or float(element.get("ht", 1)) == 0:
        found.hidden.append(row)
    column, prefix = -1, element.tag.removesuffix("row")
    for cell in element:
        column = column_number(cell.get("r", "")) - 1 if "r" in cell.attrib else column + 1
        if cell.get("s") in styles:
            found.percent[row].append(column)
        if cell.find(f"{prefix}f") is not None:
            result = cell.findtext(f"{prefix}v")
            empty_text = result == "" and cell.get("t") == "str"
            if not (result or empty_text) or (result == "0" and placeholders):
                found.unsaved[column].append(row)


def column_number(reference: str) -> int:
    """A is 1, and AA7 is 27."""
    letters = reference.rstrip("0123456789")
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _sheet_path(archive: zipfile.ZipFile, book: Any, name: str) -> str:
    sheet = {sheet.get("name"): sheet for sheet in book.iterfind(".//{*}sheet")}[name]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
    path = posixpath.normpath(posixpath.join("/xl", targets[link])).lower()
    return {f"/{member.lower()}": member for member in archive.namelist()}[path]


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {str(number): "%" for number in _BUILT_IN_PERCENT}
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[own.get("numFmtId", "")] = own.get("formatCode", "")
    each = (formats.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index) for index, number_format in enumerate(each) if _is_percent(number_format)}


def _worth_parsing(archive: zipfile.ZipFile, path: str) -> bool:
    with archive.open(path) as file:
        tail = b""
        while piece := file.read(2**20):
            piece, tail = tail + piece, piece[-200:]
            formulas = b"<f" in piece or b":f" in piece
            if formulas and _UNSAVED.search(piece):
                return True
            if (b"hidden=" in piece or b" ht=" in piece) and _HIDDEN.search(piece):
                return True
    return False
