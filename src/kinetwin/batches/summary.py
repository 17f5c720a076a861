"""`results.csv` and `index.html`."""

import csv
import io
from dataclasses import astuple, fields
from pathlib import Path

from kinetwin.batches.jobs import INDEX, RECORDS, RESULTS, Outcome
from kinetwin.exports.pages import template
from kinetwin.folders import write_whole


def write_summary(output: Path, outcomes: list[Outcome]) -> None:
    table = io.StringIO()
    rows = [[field.name for field in fields(Outcome)], *(map(_as_text, astuple(outcome)) for outcome in outcomes)]
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    write_whole(output / RESULTS, table.getvalue().encode("utf-8-sig", "replace"))  # the mark is for spreadsheets
    has_log = {outcome.name for outcome in outcomes if (output / RECORDS / f"{outcome.name}.log").exists()}
    page = template("kinetwin.batches", INDEX).render(outcomes=outcomes, has_log=has_log, records=RECORDS)
    write_whole(output / INDEX, page.encode(errors="replace"))


def _as_text(cell: object) -> object:
    """A spreadsheet would take some text for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
