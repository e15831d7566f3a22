import pytest

from pf_lightning.core.errors import InputError
from pf_lightning.data.times import parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-13T17:30",
        "2024/1/13 17:30:00",
        "2024:01:13 17:30:00",
        "2024-01-13 5:30 PM",
        "2024-01-13T05:30 pm",
        "2024-01-13 17.30",
        "2024-01-13T17.30.00",
        "2024年1月13日 17:30",
        "20240113T173000",
        "20240113_173000",
        "13.01.2024 17:30",
        "13. 1. 2024, 17.30 Uhr",
        "13/01/2024 17h30",
        "17:30 13-01-2024",
        "1/13/24 5:30\u202fPM",
        "13-Jan-24 17:30",
        "Saturday, January 13th, 2024 at 5:30 p.m.",
        "45304.72916667",
        "2024-01-13 17-30-00",
        "2024-01-13T17-30-00",
        "2024-01-13_17-30-00",
        "2024-01-13-17-30-00",
        "2024-01-13 - 17:30",
        "[13/01/2024, 17:30:00]",
        "\u200e[13.01.2024, 17:30:00] ",
        "(2024-01-13 17:30)",
        "\u202a13/01/2024, 17:30\u202c -",
    ],
)
def test_spellings_of_one_time(text):
    assert parse_time(text).isoformat() == "2024-01-13T17:30:00"


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("2024-01-13T17:30Z", "+00:00"),
        ("2024-01-13 17:30 UTC", "+00:00"),
        ("13/01/2024 17:30 -0500", "-05:00"),
        ("2024-01-13 17:30+05:45", "+05:45"),
        ("2024-01-13 17:30-03:30", "-03:30"),
        ("2024-01-13 17:30 UTC+2", "+02:00"),
        ("Sat Jan 13 2024 17:30:00 GMT+0100 (Central European Standard Time)", "+01:00"),
    ],
)
def test_offsets_are_kept(text, offset):
    assert parse_time(text).isoformat() == f"2024-01-13T17:30:00{offset}"


@pytest.mark.parametrize("text", ["", " ", "2024-01-13", "13 January 2024", "45304"])
def test_a_bare_date_is_not_midnight(text):
    assert parse_time(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "lunch",
        "12:30",
        "13 Jan 12:30",
        "7",
        "01/02/2024 12:30",
        "01 02 2024 12:30",
        "01022024",
        "010224",
        "31/02/2024",
        "2024-13-01 12:30",
        "2024-01-13 17:30 CST",
        "2024-01-13 17:30+99:00",
        "2024-01-13 12:30-13:00",
        "2024-01-31 08:00-08:30",
        "24 Jan 31 12:30",
        "2024-01-13 7:00-8:00",
        "2024-01-13 07:00-08:00",
        "2024-01-13 07:00 - 08:00",
        "2024-01-13 07:00\u201308:00",
        "2024-01-13 07:00:00-08:00:00",
        "2024-01-13 0700-0800",
        "2024-01-13 7:00-8",
        "2024-01-13 7-8pm",
        "2024-01-13 12:00-01:00",
        "2024-01-13 23:00-00:00",
        "2024-01-13 7:00 PM-8:00 PM",
        "2024-01-13 7:00 8:00",
        "2024-01-13 7am 8am",
        "2024-01-13 08-10",
        "2024-01-13T08-10",
        "1705167000",
        "9" * 400,
    ],
)
def test_nothing_is_guessed(text):
    with pytest.raises(InputError, match="eaten_at"):
        parse_time(text)


def test_a_date_that_contradicts_day_first_is_refused():
    with pytest.raises(InputError, match="with the day first"):
        parse_time("01/13/2024", day_first=True)


def test_day_first_settles_a_short_year_beside_a_months_name():
    assert parse_time("31 Jan 24 12:30", day_first=True).isoformat() == "2024-01-31T12:30:00"
    with pytest.raises(InputError, match="four digits"):
        parse_time("24 Jan 31 12:30", day_first=False)


@pytest.mark.parametrize(
    "text", ["2024-01-13T07:00-08:00", "2024-01-13 07:00:00-08:00", "2024-01-13 07:00 -0800", "2024-01-13 7:00 UTC-8"]
)
def test_an_offset_that_can_be_nothing_else_counts(text):
    assert parse_time(text).isoformat() == "2024-01-13T07:00:00-08:00"
