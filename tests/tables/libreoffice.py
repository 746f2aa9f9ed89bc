"""LibreOffice Calc as an analyst uses it, driven by a macro in a profile of its own."""

import shutil
import subprocess
from pathlib import Path

import pytest

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")

_MACRO = """
Sub Review
    Dim hidden(0) As New com.sun.star.beans.PropertyValue
    hidden(0).Name = "Hidden" : hidden(0).Value = True
    book = StarDesktop.loadComponentFromURL("{source}", "_blank", 0, hidden())
    sheet = book.Sheets(0)
    {typing}
    cursor = sheet.createCursor() : cursor.gotoEndOfUsedArea(False)
    area = sheet.getCellRangeByPosition(0, 0, cursor.RangeAddress.EndColumn, cursor.RangeAddress.EndRow)

    Dim keys(0) As New com.sun.star.table.TableSortField
    keys(0).Field = {sort_by} : keys(0).IsAscending = False
    Dim order(1) As New com.sun.star.beans.PropertyValue
    order(0).Name = "SortFields" : order(0).Value = keys()
    order(1).Name = "ContainsHeader" : order(1).Value = True
    area.sort(order())

    Dim tests(0) As New com.sun.star.sheet.TableFilterField
    tests(0).Field = 1 : tests(0).Operator = com.sun.star.sheet.FilterOperator.EQUAL : tests(0).StringValue = "fine"
    chosen = area.createFilterDescriptor(True)
    chosen.ContainsHeader = True : chosen.setFilterFields(tests())
    area.filter(chosen)

    Dim kind(0) As New com.sun.star.beans.PropertyValue
    kind(0).Name = "FilterName" : kind(0).Value = "Calc MS Excel 2007 XML"
    book.storeToURL("{target}", kind())
    book.close(True)
End Sub
"""


def reviewed_in_calc(source: Path, typed: dict[str, str], sort_by: int) -> Path:
    """A copy with ``typed`` in its cells, sorted downwards by a column, and filtered to show only the fine rows."""
    profile, target = source.parent / "profile", source.with_name("reviewed.xlsx")
    office = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore"]
    subprocess.run([*office, "--terminate_after_init"], check=True, capture_output=True, timeout=300)
    typing = "\n".join(f'sheet.getCellRangeByName("{cell}").String = "{text}"' for cell, text in typed.items())
    macro = _MACRO.format(source=source.as_uri(), target=target.as_uri(), typing=typing, sort_by=sort_by)
    (profile / "user/basic/Standard/Module1.xba").write_text(
        '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" '
        f'script:language="StarBasic">{macro}</script:module>'
    )
    subprocess.run([*office, "macro:///Standard.Module1.Review"], check=True, capture_output=True, timeout=300)
    return target
