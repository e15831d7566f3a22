"""Reading `eaten_at`, without guessing which number is the day."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

from dateutil import parser

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import plain_text

_EXAMPLE = "2024-01-31 12:30"
_FORMAT = "`data.time_format`"
_LONGEST_TEXT = 200
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_YEAR_LAST = re.compile(r"(?<![\d:./+-])(\d\d?)([./-]| (?=\d\d? \d\d)) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])\.?")
_YEAR_FIRST = re.compile(r"(?<![\d:+-])(\d{4}) ?[:./年-] ?(\d\d?) ?[:./月-] ?(\d\d?)(?!\d)[日.]?[T_]?")
# dateutil guesses the order of any other run of numbers.
_FULL_DATE = re.compile(r"\d{4}-\d\d?-\d|^(19|20)\d{6}|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", re.IGNORECASE)
# With hyphens, as in 31-Jan-24, it is the spreadsheets' format, which has the day first.
_AROUND_MONTH = re.compile(
    r"(?<![\d:.h])([0-2]\d|3[01])[ ./]*(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*[ ./,]*"
    r"(0[1-9]|[12]\d|3[01])(?![\d:])",
    re.IGNORECASE,
)
# In hours, of every zone in use since 2000.
_OFFSETS = {*range(-12, 15), -9.5, -4.5, -3.5, -2.5}
_OFFSETS |= {3.5, 4.5, 5.5, 5.75, 6.5, 8.5, 8.75, 9.5, 9.75, 10.5, 11.5, 12.75, 13.75}
_EXCEL_DAYS = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_RESPELLINGS = (
    (_YEAR_FIRST, r"\1-\2-\3 "),
    (re.compile(r"^(\d{8})_"), r"\1T"),
    (re.compile(r"(?<=[ T])(?<!\d:\d\d )-?(\d\d?)([-_])(\d\d)\2(\d\d)(?![\d:])"), r"\1:\3:\4"),
    (re.compile(r"(?<= )(\d\d?)\.(\d\d)\.(\d\d)$"), r"\1:\2:\3"),
    (re.compile(r"(?<= )(\d\d?)[.h](\d\d)(?![\d.])"), r"\1:\2"),
    (re.compile(r" \([A-Za-z ]+\)$| Uhr$"), ""),
)
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)")  # dateutil reads GMT+2 as two hours behind
_CLOCK = re.compile(r"(?<![\d:+-])\d\d?(?:(?::\d\d)+| ?[ap]m)", re.IGNORECASE)
_BEHIND_UTC = re.compile(
    r"(?:(?:\d:\d\d:\d\d|T\d\d:?\d\d(?:\d\d)?)(?:[.,]\d+)?|(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d))"
    r"(?: ?[ap]m)? ?-(?:\d{4}|(?P<end_hour>\d\d)(?::(?P<end_minute>\d\d))?)(?![\d:.]| ?[ap]\.?m)",
    re.IGNORECASE,
)
_LONGEST_MEAL = 3  # hours
_UNRELATED_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))


class AmbiguousDateError(InputError):
    """Day and month could be either way round."""


def parse_time(text: str, day_first: bool | None = None) -> datetime | None:
    """One `eaten_at` value, with its UTC offset if it has one. A blank or a bare date tells no hour: None."""
    moment = parse_moment(text, day_first) if text.strip() else None
    return moment if isinstance(moment, datetime) else None


def parse_moment(text: str, day_first: bool | None = None) -> date | datetime:
    """A date with its time of day, or only the date if that is all the text gives."""
    if len(text) > _LONGEST_TEXT:
        raise _unreadable(text)
    moment, spelt = _parse(text, day_first)
    offset = moment.utcoffset() if isinstance(moment, datetime) else None
    behind = offset is not None and offset <= timedelta(0) and not re.search(r"(?i)Z$|UTC|GMT|\+0", spelt)
    if len(_CLOCK.findall(spelt)) > 1 or (behind and not _is_offset(spelt)):
        cure = f"Give one time, as in {_EXAMPLE}, or for an offset give {_FORMAT} '%Y-%m-%d %H:%M%z'"
        raise InputError(f"eaten_at {text!r} may end in a second time, or in part of the first. {cure}")
    if offset and offset / timedelta(hours=1) not in _OFFSETS:
        raise InputError(f"eaten_at {text!r} ends in no real UTC offset. Give one time, as in {_EXAMPLE}")
    return moment


def parse_formatted(text: str, time_format: str) -> date | datetime:
    """A time in the user's own `strptime` format."""
    try:
        moment = datetime.strptime(plain_time(text), plain_time(time_format))
    except (ValueError, re.error) as error:
        raise InputError(f"eaten_at {text.strip()!r} does not fit {_FORMAT} {time_format!r}") from error
    return moment if re.search("%[HIcX]", time_format) else moment.date()


def _is_offset(spelt: str) -> bool:
    """Whether what follows a hyphen can only be a UTC offset, and not the end of a span such as 07:00-08:00."""
    if not (found := _BEHIND_UTC.search(spelt)):
        return False
    if not (found["hour"] and found["end_hour"]):
        return True
    start, end = (int(found[f"{part}hour"]) + int(found[f"{part}minute"] or 0) / 60 for part in ("", "end_"))
    return end <= start and (end - start) % (12 if start < 13 else 24) > _LONGEST_MEAL


def _unreadable(text: str) -> InputError:
    cure = f"For another spelling give {_FORMAT}, as in '%d.%m.%Y %H-%M'"
    return InputError(f"eaten_at {text!r} is not a date and time such as {_EXAMPLE}. {cure}")


def _parse(text: str, day_first: bool | None) -> tuple[date | datetime, str]:
    """The moment, and the spelling that it was read from."""
    spelt = plain_time(text)
    if _ISO.match(spelt):
        with suppress(ValueError):
            return datetime.fromisoformat(spelt), spelt
    if _EXCEL_DAYS.fullmatch(spelt):  # a date cell that lost its format
        moment = _EXCEL_EPOCH + timedelta(seconds=round(float(spelt.replace(",", ".")) * 86400))
        return moment.date() if spelt.isdigit() else moment, spelt
    if not day_first and (around := _AROUND_MONTH.search(spelt)) and around[1] != around[2]:
        if day_first is None:
            raise AmbiguousDateError(f"eaten_at {text!r} could begin with the day or with the year")
        raise InputError(f"eaten_at {text!r} needs a year of four digits, as in {_EXAMPLE}")
    if numbers := _year_last(spelt):
        spelt = f"{_one_date(text, numbers, day_first)} {spelt[: numbers.start()]} {spelt[numbers.end() :]}".strip()
    for pattern, replacement in _RESPELLINGS:
        spelt = pattern.sub(replacement, spelt)
    if not _FULL_DATE.search(spelt):
        raise _unreadable(text)
    bare = _NAMED_OFFSET.sub("", spelt)
    try:
        # dateutil fills what the text leaves out from a default, so two defaults show what that is.
        one, other = (parser.parse(bare, default=default, tzinfos=_zone) for default in _UNRELATED_DEFAULTS)
    except InputError as error:
        raise InputError(f"eaten_at {text!r} {error}") from error
    except (ValueError, ArithmeticError) as error:
        raise _unreadable(text) from error
    if one.date() != other.date():
        raise InputError(f"eaten_at {text!r} needs a year, a month and a day, as in {_EXAMPLE}")
    return one if one.hour == other.hour else one.date(), spelt


def settle_day_first(texts: Iterable[str]) -> bool | None:
    """Whether a file's dates put the day first, if some can be read only one way and none only the other."""
    found = [numbers for text in texts if (numbers := _year_last(plain_time(text)))]
    readings = [_readings(numbers) for numbers in found]
    orders = {order for reading in readings if len(reading) == 1 for order in reading}
    if len(orders) != 1:
        return None
    # 24/01/02 and 24/01/03 are more likely two days running than one day in two years.
    if all(len(numbers[4]) == 2 for numbers in found):
        firsts, lasts = ({int(numbers[group]) for numbers in found} for group in (1, 4))
        if max(firsts) - min(firsts) < max(lasts) - min(lasts):
            return None
    return orders.pop()


def plain_time(text: str) -> str:
    """`text` without invisible marks, or the brackets and punctuation around it."""
    text = " ".join(plain_text(text).split()).strip(" '\"*,;").removesuffix(" -")
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()", "<>", "{}", "【】", "「」") else text


def _year_last(text: str) -> re.Match[str] | None:
    return None if _YEAR_FIRST.match(text) else _YEAR_LAST.search(text)


def _readings(numbers: re.Match[str]) -> dict[bool, date]:
    """The real dates that three numbers can mean, by whether the day comes first."""
    first, second, year = int(numbers[1]), int(numbers[3]), int(numbers[4])
    if len(numbers[4]) == 2:
        year = datetime.strptime(f"{year:02}", "%y").year
    readings = {}
    for day_first, (day, month) in {True: (first, second), False: (second, first)}.items():
        with suppress(ValueError):
            readings[day_first] = date(year, month, day)
    return readings


def _one_date(text: str, numbers: re.Match[str], day_first: bool | None) -> date:
    readings = _readings(numbers)
    if not readings:
        raise InputError(f"eaten_at {text!r} is not a real date")
    if day_first is not None:
        if day_first not in readings:
            raise InputError(f"eaten_at {text!r} is not a date with the {'day' if day_first else 'month'} first")
        return readings[day_first]
    if len(set(readings.values())) > 1:
        raise AmbiguousDateError(f"eaten_at {text!r} could be {readings[True]} or {readings[False]}")
    if len(numbers[4]) == 2 and True in readings and numbers[1] != numbers[4]:
        raise AmbiguousDateError(f"eaten_at {text!r} could begin with the day or with the year")
    return next(iter(readings.values()))


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name:  # CST, IST and others each name several zones
        raise InputError(f"names the zone {name}. Give its UTC offset instead, as in {_EXAMPLE}+01:00")
    return None
