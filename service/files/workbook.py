"""A program that turns a workbook into a zip archive, with a CSV file for each sheet of data.

A line before the workbook has the most bytes to write, and the wanted sheet's name as a literal.
"""

import csv
import io
import re
import sys
from ast import literal_eval
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError


def _text(cell: object) -> object:
    if isinstance(cell, float | bool):
        return repr(cell).removesuffix(".0").lower()
    return cell.value if isinstance(cell, CellError) else cell


def _has_figures(sheet: CalamineSheet) -> bool:
    rows = sheet.to_python(nrows=300)
    return len(rows) > 50 or any(re.match(r"[-+]?\d", str(cell)) for row in rows for cell in row)


def main(most_bytes: int, wanted: str | None) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (min(16 * most_bytes, 2**33),) * 2)
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    names = [wanted] if wanted in book.sheet_names else book.sheet_names
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    sheets = list(filter(_has_figures, sheets)) or sheets  # one of prose is a note on the others
    with ZipFile(sys.stdout.buffer, "w") as archive:
        for sheet in sheets:  # several stay empty, since the reader will only ask which
            rows = [] if sheets[1:] else sheet.to_python(False, preserve_errors=True)
            csv.writer(text := io.StringIO()).writerows(map(_text, row) for row in rows)
            archive.writestr(sheet.name, text.getvalue()[: most_bytes + 1])  # enough to be refused


if __name__ == "__main__":
    main(*literal_eval(sys.stdin.buffer.readline().decode()))
