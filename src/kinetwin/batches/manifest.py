"""Reading the table of jobs, as a spreadsheet saves it."""

import csv
import io
import logging
import re
import unicodedata
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kinetwin.batches.jobs import INDEX, METHODS, RESULTS, Job
from kinetwin.captures.files import find, open_location, read_bytes
from kinetwin.errors import InputError

log = logging.getLogger(__name__)

MOST_BYTES = 4 * 2**20
_VALIDATORS = {method: TypeAdapter(settings) for method, settings in METHODS.items()}
_OPTIONS = {method: {field.name: field for field in fields(settings)} for method, settings in METHODS.items()}
_COLUMNS = {"name", "method", *(name for options in _OPTIONS.values() for name in options)}
_INPUT = re.compile(r"inputs?_?(\d{0,9})")
_NAME = re.compile(r"(?![._])[^\x00-\x1f\x7f/\\]+")


def read_jobs(path: Path) -> list[Job]:
    """Raises `InputError` for the first row that is wrong in itself. A missing capture fails only its job."""
    data = read_bytes(open_location(path), MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError(f"{path}: larger than the limit of 4 MiB for a manifest")
    try:
        delimiter, columns, rows = _table(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as CSV UTF-8") from None
    except (csv.Error, InputError) as error:
        raise InputError(f"{path}: {error}") from None

    jobs: dict[str, Job] = {}
    for line, cells in rows:
        try:
            job = _job(columns, cells, path.absolute().parent, has_decimal_commas=delimiter != ",")
            if jobs.setdefault(job.name.casefold(), job) is not job:
                raise InputError(f"an earlier row is also named {job.name!r}")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not jobs:
        raise InputError(f"{path}: no row follows the headings")
    return list(jobs.values())


def _table(text: str) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The delimiter, the headings, and each row that is not blank with the number of its line."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
        for index, (_, cells) in enumerate(rows[:20]):  # a title, or Excel's `sep=;`, may come first
            if {"name", "method"} <= set(map(str.lower, cells)):
                return delimiter, _columns(cells), rows[index + 1 :]
    raise InputError("it needs a row of headings: name, method, input")


def _columns(headings: list[str]) -> list[str]:
    columns = [re.sub(r"[ -]", "_", cell.lower().lstrip("-")) for cell in headings]
    for column in dict.fromkeys(column for column in columns if column and not _INPUT.fullmatch(column)):
        if column in _COLUMNS and columns.count(column) > 1:
            raise InputError(f"two columns are headed {column!r}")
        if column not in _COLUMNS:
            if meant := get_close_matches(column[:50], [*_COLUMNS, "input"], 1, 0.75):
                raise InputError(f"{column!r} is not a column. If {meant[0]!r} is not meant, give it another heading")
            log.info("The column %r is not read", column)
    return columns


def _job(columns: list[str], cells: list[str], home: Path, has_decimal_commas: bool) -> Job:
    filled = [(columns[index] if index < len(columns) else "", cell) for index, cell in enumerate(cells) if cell]
    numbered = [(int(match[1] or 0), cell) for column, cell in filled if (match := _INPUT.fullmatch(column))]
    inputs = [cell for _, cell in sorted(numbered, key=lambda entry: entry[0])]
    row = {column: cell for column, cell in filled if column in _COLUMNS or not column}
    name, method = unicodedata.normalize("NFC", row.pop("name", "")), row.pop("method", "").lower()
    if "" in row:
        raise InputError(f"{row['']!r} stands under no heading. A cell that holds the delimiter needs quotes")
    if not _NAME.fullmatch(name) or len(name.encode()) > 200 or name.lower() in (RESULTS, INDEX):
        raise InputError(f"{name!r} cannot name a twin. A name is short, has no slash, and starts with neither . nor _")
    if method not in METHODS:
        raise InputError(f"the method is one of {', '.join(METHODS)}, not {method!r}")
    if len(inputs) < (2 if method == "scan" else 1) or (method == "video" and len(inputs) > 1):
        raise InputError(f"scan takes two inputs or more, video one, and photos at least one. This has {len(inputs)}")
    paths = [Path(str(find(home, cell) or home / cell.replace("\\", "/"))) for cell in inputs]
    return Job(name, method, paths, _options(method, row, has_decimal_commas), home)


def _options(method: str, row: dict[str, str], has_decimal_commas: bool) -> dict[str, Any]:
    known = _OPTIONS[method]
    for option, text in row.items():
        if option not in known:
            raise InputError(f"{method} has no option {option}. Leave that cell empty")
        if has_decimal_commas and option in ("mass", "density") and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise InputError(f"{option} is {text}, which may be in thousands. Drop the separator, or add a last 0")
        if has_decimal_commas and known[option].type in (float, float | None):
            row[option] = text.replace(",", ".")
    try:
        settings = vars(_VALIDATORS[method].validate_python(row))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}") from None
    return {option: settings[option] for option in row if settings[option] != known[option].default}
