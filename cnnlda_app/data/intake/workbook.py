"""Print the workbook on standard input as JSON: a line for each sheet, with its filled rows.

This runs as a program of its own, since a small file can make calamine fill the memory or abort.
"""

import json
import sys
from datetime import datetime, time

from python_calamine import CalamineWorkbook


def main(most_cells: int, has_merges: bool) -> None:
    """Each line is [title, cells so far, rows]. The sheet that passes the limit is the last."""
    workbook, cells = CalamineWorkbook.from_filelike(sys.stdin.buffer), 0
    for title in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=has_merges)
        cells += (sheet.total_height + 1) * (sheet.total_width + 1)
        if cells > most_cells:
            print(json.dumps([title, cells, []]))
            return
        values = sheet.to_python(skip_empty_area=False)
        # A cell that is merged down a column labels all of its rows.
        for (top, left), (bottom, right) in (has_merges and sheet.merged_cell_ranges) or ():
            for row in values[top + 1 : bottom + 1]:
                if left == right < len(row):
                    row[left] = values[top][left]
        rows = [
            (line, [_as_text(cell) for cell in row])
            for line, row in enumerate(values, 1)
            if row.count("") < len(row)
        ]
        print(json.dumps([title, cells, rows]))


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
