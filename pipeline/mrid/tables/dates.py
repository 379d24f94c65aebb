"""A column of dates or times of day, in any usual spelling, as numbers that put studies in order.

General parsers settle 01/02/2020 cell by cell and fill in whatever is missing. Either can reverse a pair in time,
so here one reading must fit the whole column, and nothing is filled in.
"""

import math
import re
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import get_args

import pandas as pd

from mrid.errors import MridError
from mrid.params.schema import DateOrder

SECONDS_PER_DAY = 86_400

CLOCK = re.compile(
    r"""(?<!\d)(?P<hours>\d{1,2})
        (?: [:h](?P<minutes>\d\d) (?::(?P<seconds>\d\d(?:[.,]\d+)?))? | (?=\s*[ap]\.?m\b) )
        \s*(?:(?P<half>[ap])\.?m\b\.?)?
        \s*(?P<utc>z\b|utc|gmt)?
        \s*(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?(?!\d))?""",
    re.VERBOSE,
)

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
UNDATED: dict[str, float] = dict.fromkeys(ORDERS, math.nan)
EPOCH = date(1970, 1, 1).toordinal()
SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
YEARS = range(1900, 2400)  # MIMIC shifts its dates to 2100 and later.
FIRST_SHORT_YEAR = 1969
SUSPICIOUS_DATES = 3  # Fewer fall on the 12th or earlier by chance too often.
LIKELY_YEARS = range(1990, 2036)
LONGEST_LIKELY_SPAN_DAYS = 3653
UNKNOWN = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown", "0000-00-00"}
MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(MONTHS.split(), 1) for end in (3, 4, None)}
WEEKDAY_NAMES = {name[:end] for name in WEEKDAYS.split() for end in (3, 4, 5, None)}
FILLERS = WEEKDAY_NAMES | {"t", "at", "of", "st", "nd", "rd", "th", "年", "月", "日"}
COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0|[t _]?(\d\d)(\d\d)(\d\d(?:\.\d+)?)?(z|[+-]\d{4})?)?")
SERIAL = re.compile(r"[1-9]\d{4}(\.\d+)?")


@dataclass(frozen=True)
class _Clock:
    seconds: float
    seconds_ahead_of_utc: int | None = None


@dataclass(frozen=True)
class _Cell:
    """`days` has the day since 1970 under each reading that gives a real date; NaN if the cell is too vague."""

    days: Mapping[str, float]
    clock: _Clock | None = None


def parse_times(
    dates: pd.Series, times: pd.Series | None, order: DateOrder | None, patients: pd.Series | None = None
) -> pd.DataFrame:
    """`time` in days since 1970, and `day_only` where there is no time of day, under the index of `dates`.

    A date that is blank, or too vague to order such as a bare year, gives NaN. Errors name the row by its index,
    and never quote the cell, which may hold anything. A patient's times are converted to UTC only if all of them
    state their zone: otherwise an evening in New York would fall on the day after its own bare date.
    """
    texts = _tidy(dates)
    rows = _first_rows(texts)
    cells = {text: _parse_cell(text, row) for text, row in rows.items()}
    _check_serials({text: row for text, row in rows.items() if SERIAL.fullmatch(text)})
    reading = _choose_order({rows[text]: cell for text, cell in cells.items()}, order)

    own_clocks = [None] * len(texts) if times is None else _parse_clocks(_tidy(times))
    parts = []
    for text, own in zip(texts, own_clocks, strict=True):
        clock = own or cells[text].clock or _Clock(0)
        # Databases write a bare date as its midnight.
        day_only = own is None and clock.seconds == 0
        parts.append(
            (cells[text].days[reading], clock.seconds, None if day_only else clock.seconds_ahead_of_utc, day_only)
        )
    table = pd.DataFrame(parts, dates.index, ["day", "seconds", "zone", "day_only"], dtype="float64")
    zoned = table["zone"].notna() | table["day"].isna()
    zoned = zoned.groupby([0] * len(zoned) if patients is None else patients).transform("all")
    time = table["day"] + (table["seconds"] - table["zone"].where(zoned, 0)) / SECONDS_PER_DAY
    return pd.DataFrame({"time": time, "day_only": (table["day_only"] == 1) & time.notna()})


def is_date(text: str) -> bool:
    """Whether a cell can only be a date. A serial number could be anything."""
    with suppress(MridError):
        days = _parse_cell(text.lower(), None).days
        return not SERIAL.fullmatch(text) and not all(map(math.isnan, days.values()))
    return False


def _tidy(column: pd.Series) -> pd.Series:
    texts = column.astype("str").fillna("").str.normalize("NFKC").str.strip().str.lower()
    return texts.mask(texts.isin(UNKNOWN), "")


def _first_rows(texts: pd.Series) -> dict[str, Hashable]:
    return {text: row for row, text in texts.drop_duplicates().items()}


def _parse_cell(text: str, row: Hashable) -> _Cell:
    if SERIAL.fullmatch(text):
        day, seconds = divmod(round(float(text) * SECONDS_PER_DAY), SECONDS_PER_DAY)
        return _Cell(dict.fromkeys(ORDERS, SPREADSHEET_EPOCH + day - EPOCH), _Clock(seconds))
    if compact := COMPACT.fullmatch(text):
        year, month, day_digits, hours, minutes, second_digits, zone = compact.groups("")
        text = f"{year}-{month}-{day_digits} " + (f"{hours}:{minutes}:{second_digits or '00'}{zone}" if hours else "")
    with suppress(ValueError):
        rest, clock = _take_clock(text)
        days = _readings(rest) if text else UNDATED
        if any(order in days for order in ORDERS):
            return _Cell(days, clock)
    raise MridError(f"Row {row}: the date is not a real one, or its spelling is unknown. Write it like 2020-01-25.")


def _readings(text: str) -> dict[str, float]:
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d{4})\.0$", r"\1", text)) if word not in FILLERS]
    # Y is a year in full, M a month's name, and n a number that could be anything.
    shape = "".join(
        "M" if word in MONTH_NUMBERS else {1: "n", 2: "n", 4: "Y"}.get(len(word), "?") if word.isdecimal() else "?"
        for word in words
    )
    if "?" in shape:
        return {}
    numbers = [MONTH_NUMBERS.get(word) or int(word) for word in words]
    if any(kind == "Y" and number not in YEARS for kind, number in zip(shape, numbers, strict=True)):
        return {}

    if shape in ("Y", "MY", "YM", "Mn", "nM") or (shape in ("Yn", "nY") and min(numbers) <= 12):
        return UNDATED
    layouts: dict[str, str]
    if shape in ("Ynn", "YMn"):
        layouts = dict.fromkeys(ORDERS, "ymd")
    elif shape in ("nMY", "nMn"):
        layouts = dict.fromkeys(ORDERS, "dmy")
    elif shape in ("MnY", "Mnn"):
        layouts = dict.fromkeys(ORDERS, "mdy")
    elif shape in ("nnY", "nnn"):
        layouts = {"day_first": "dmy", "month_first": "mdy"}
    else:
        return {}
    if shape in ("nnn", "nMn"):
        layouts["year_first"] = "ymd"
    days = {}
    for reading, layout in layouts.items():
        year, month, day = (numbers[layout.index(part)] for part in "ymd")
        with suppress(ValueError):
            days[reading] = float(date(_full_year(year), month, day).toordinal() - EPOCH)
    return days


def _full_year(year: int) -> int:
    return FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100 if year < 100 else year


def _check_serials(rows: Mapping[str, Hashable]) -> None:
    """A spreadsheet's serial number has five digits, and so has 012520 once it has lost its zero."""
    fix = "Write the dates like 2020-01-25."
    for text, row in rows.items():
        if SPREADSHEET_EPOCH + float(text) < EPOCH:
            raise MridError(f"Row {row}: the date is a number that a spreadsheet would put before 1970. {fix}")
    for layout in ("mdy", "dmy", "ymd"):
        if rows and all(_fits_digits(text, layout) for text in rows):
            raise MridError(
                "The dates could be a spreadsheet's serial numbers, or the digits of a day, a month and a year "
                f"(row {next(iter(rows.values()))}, for one), and a wrong guess would reverse time. {fix}"
            )


def _fits_digits(text: str, layout: str) -> bool:
    digits = text.removesuffix(".0")
    with suppress(ValueError):
        numbers = dict(zip(layout, map(int, (digits[:1], digits[1:3], digits[3:])), strict=True))
        return date(_full_year(numbers["y"]), numbers["m"], numbers["d"]).year in LIKELY_YEARS
    return False


def _choose_order(cells: Mapping[Hashable, _Cell], stated: DateOrder | None) -> DateOrder:
    """The one order that fits every cell. `cells` are by row."""
    against = {order: [row for row, cell in cells.items() if order not in cell.days] for order in ORDERS}
    if all(against.values()):
        raise MridError(
            f"The dates are mixed: row {against['month_first'][0]} has the day first, and row "
            f"{against['day_first'][0]} the month. No `data.date_order` fits both: write them all like 2020-01-25."
        )
    if stated is not None:
        if against[stated]:
            raise MridError(
                f"Row {against[stated][0]}: the date does not exist when `data.date_order` is {stated}. "
                "Correct the date or the setting."
            )
        return stated

    fitting = [order for order in ORDERS if not against[order]]
    for row, cell in cells.items():
        if abs(cell.days[fitting[0]] - cell.days[fitting[-1]]) > 0:
            raise MridError(
                f"The dates could be day first or month first (row {row}, for one), and a wrong guess would reverse "
                "time. Set `data.date_order` to day_first or month_first."
            )
    _check_year_is_last(cells, fitting[0])
    _check_not_half_converted(cells, fitting[0])
    return fitting[0]


def _check_year_is_last(cells: Mapping[Hashable, _Cell], order: DateOrder) -> None:
    """20-01-25 fits day first too. Days taken for years scatter a column over decades, which gives it away."""
    doubtful = {row: cell.days for row, cell in cells.items() if "year_first" in cell.days}
    if not doubtful:
        return
    last, first = ([days[reading] for days in doubtful.values()] for reading in (order, "year_first"))
    span_last, span_first = max(last) - min(last), max(first) - min(first)
    reorders = [day for _, day in sorted(zip(last, first, strict=True))] != sorted(first)
    if span_first < span_last or (reorders and span_first <= LONGEST_LIKELY_SPAN_DAYS):
        raise MridError(
            f"The dates have two-digit years, which could stand first or last (row {next(iter(doubtful))}, for one). "
            f"Write the years in full or, if they stand last, set `data.date_order` to {order}."
        )


def _check_not_half_converted(cells: Mapping[Hashable, _Cell], order: DateOrder) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
    dated = {row: cell.days for row, cell in cells.items() if not math.isnan(cell.days[order])}
    fixed = {row: days[order] for row, days in dated.items() if all(days.get(other) == days[order] for other in ORDERS)}
    as_text = [days for row, days in dated.items() if row not in fixed]
    if not as_text or any(all(other in days for other in ORDERS) for days in as_text):
        return
    converted = {date.fromordinal(EPOCH + int(day)): row for row, day in fixed.items()}
    swappable = [row for day, row in converted.items() if day.day != day.month]
    if len(swappable) >= SUSPICIOUS_DATES and all(day.day <= 12 for day in converted):
        raise MridError(
            "The dates up to the 12th of a month are spelled one way and the later ones another, so a spreadsheet "
            f"may have swapped day and month (row {swappable[0]}, for one). Export them again like 2020-01-25 or, "
            f"if they are right, set `data.date_order` to {order}."
        )


def _parse_clocks(texts: pd.Series) -> list[_Clock | None]:
    rows = _first_rows(texts)
    respelled = _add_colons(rows)
    clocks: dict[str, _Clock | None] = {"": None}
    for text, row in rows.items():
        with suppress(ValueError):
            rest, clock = _take_clock(respelled.get(text, text))
            # A spreadsheet may put a date of its own before the time.
            if clock and re.fullmatch(r"(\d{4}-\d\d-\d\d)?t?\s*", rest):
                clocks[text] = clock
        if text not in clocks:
            raise MridError(f"Row {row}: the time is not a real one, or its spelling is unknown. Write it like 14:30.")
    return [clocks[text] for text in texts]


def _take_clock(text: str) -> tuple[str, _Clock | None]:
    """What is left of lower-case `text` without its time of day, and that time. Raises ValueError for 25:61."""
    found = CLOCK.search(text)
    if not found:
        return text, None
    hours, minutes = int(found["hours"]), int(found["minutes"] or 0)
    seconds = float((found["seconds"] or "0").replace(",", "."))
    if found["half"]:
        if hours > 12:
            raise ValueError("hour out of range")
        hours = hours % 12 + (12 if found["half"] == "p" else 0)
    total = hours * 3600 + minutes * 60 + seconds
    if minutes >= 60 or seconds >= 61 or total > SECONDS_PER_DAY:
        raise ValueError("time out of range")
    zone = int(found["zone_hours"] or 0) * 3600 + int(found["zone_minutes"] or 0) * 60
    rest = f"{text[: found.start()]} {text[found.end() :]}"
    if not (found["utc"] or found["sign"]):
        return rest, _Clock(total)
    return rest, _Clock(total, -zone if found["sign"] == "-" else zone)


def _add_colons(texts: Collection[str]) -> dict[str, str]:
    """Respell the times that have no colon. What 930 means depends on the rest of its column."""
    numbers = [text for text in texts if re.fullmatch(r"\d+(\.\d+)?", text)]
    if all(re.fullmatch(r"\d{1,4}(\.0)?", text) for text in numbers):  # 930 for 09:30
        return {text: _from_digits(f"{int(float(text)) * 100}") for text in numbers}
    if all(float(text) < 1 for text in numbers):  # A spreadsheet's fraction of a day
        minutes = {text: divmod(round(float(text) * SECONDS_PER_DAY), 60) for text in numbers}
        return {text: f"{whole // 60}:{whole % 60:02}:{seconds:02}" for text, (whole, seconds) in minutes.items()}
    if all(re.fullmatch(r"\d\d?(\.\d\d?)?", text) for text in numbers):  # 9.30, or 9.3 once it was a number
        return {text: f"{float(text):.2f}".replace(".", ":") for text in numbers}
    # DICOM's HHMMSS.fff. MIMIC writes it as a float, so 742.5 is 00:07:42.5; a zero that was kept means HHMM.
    return {text: _from_digits(f"{text}00" if re.fullmatch(r"0\d{3}", text) else text) for text in numbers}


def _from_digits(text: str) -> str:
    whole, point, fraction = text.partition(".")
    whole = whole.zfill(6)
    return f"{whole[:-4]}:{whole[-4:-2]}:{whole[-2:]}{point}{fraction}"
