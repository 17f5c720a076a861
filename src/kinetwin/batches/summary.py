"""`results.csv` and `index.html`."""

import csv
import io
from contextlib import suppress
from dataclasses import astuple, fields
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kinetwin.batches.jobs import INDEX, RECORDS, RESULTS, Outcome
from kinetwin.errors import InputError
from kinetwin.exports.pages import template
from kinetwin.outputs.staging import staged
from kinetwin.storage.manifest import read_manifest

_HISTORY = f"{RECORDS}/outcomes.json"
_BY_MANIFEST = TypeAdapter(dict[str, list[Outcome]])


def write_summary(output: Path, outcomes: list[Outcome], manifest: str) -> None:
    """List the outcomes of one manifest, and then what other runs left in the same folder."""
    with staged(output, is_shared=True) as new:
        history = {manifest: outcomes} | {key: own for key, own in _history(output).items() if key != manifest}
        (new / RECORDS).mkdir()
        (new / _HISTORY).write_bytes(_BY_MANIFEST.dump_json(history))
        outcomes = _one_for_each_name(output, history)

        table = io.StringIO()
        rows = [[field.name for field in fields(Outcome)], *(map(_as_text, astuple(outcome)) for outcome in outcomes)]
        csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        (new / RESULTS).write_bytes(table.getvalue().encode("utf-8-sig"))  # the mark is for spreadsheets
        has_log = {outcome.name for outcome in outcomes if (output / RECORDS / f"{outcome.name}.log").exists()}
        page = template("kinetwin.batches", INDEX).render(outcomes=outcomes, has_log=has_log, records=RECORDS)
        (new / INDEX).write_bytes(page.encode())


def _history(output: Path) -> dict[str, list[Outcome]]:
    try:
        return _BY_MANIFEST.validate_json((output / _HISTORY).read_bytes())
    except (OSError, ValidationError):
        return {}


def _one_for_each_name(output: Path, history: dict[str, list[Outcome]]) -> list[Outcome]:
    """The latest run comes first, and counts. Twins that no manifest names any more come last."""
    latest, *earlier = history.values()
    found = {outcome.name: outcome for outcome in latest}
    for outcome in (one for own in earlier for one in own):
        if outcome.status == "failed" or (output / outcome.name).is_dir():
            found.setdefault(outcome.name, outcome)
    for folder in sorted(output.iterdir()):
        if folder.name not in found and (output / RECORDS / f"{folder.name}.jpg").exists():
            with suppress(InputError):
                found[folder.name] = Outcome.kept(folder.name, read_manifest(folder))
    return list(found.values())


def _as_text(cell: object) -> object:
    """A spreadsheet would take some text for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
