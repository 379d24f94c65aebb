"""Times of day, in a column of their own or after a date."""

import re
from collections.abc import Collection
from dataclasses import dataclass

SECONDS_PER_DAY = 86_400

CLOCK = re.compile(
    r"""(?<!\d)(?P<hours>\d{1,2})
        (?: [:h](?P<minutes>\d\d) (?::(?P<seconds>\d\d(?:[.,]\d+)?))? | (?=\s*[ap]\.?m\b) )
        \s*(?:(?P<half>[ap])\.?m\b\.?)?
        \s*(?P<utc>z\b|utc|gmt)?
        \s*(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?(?!\d))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Clock:
    seconds: float
    seconds_ahead_of_utc: int | None = None


def take_clock(text: str) -> tuple[str, Clock | None]:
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
        return rest, Clock(total)
    return rest, Clock(total, -zone if found["sign"] == "-" else zone)


def add_colons(texts: Collection[str]) -> dict[str, str]:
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
