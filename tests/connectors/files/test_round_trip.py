"""Known tables, written in many layouts and spellings and sometimes damaged, come back or are refused.

For a long run: pytest THIS_FILE --hypothesis-profile=long
"""

import csv
import io
import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank_connectors.errors import SourceError
from tests.support.files import by_tag, read

NAMES = ["Feed rate", "TI-101", "NA", "Temp °C", "Kiln|Gas", "Flow, dry", "ns=2;s=Air", "Pump 2 kW"]
DATES = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%y", "%b %d, %Y", "%Y/%m/%d", "%d %m %Y"]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S.%f", "%H:%M:%S%z"]
STARTS = [
    datetime(2024, *day, tzinfo=UTC) for day in ((1, 1), (2, 28, 5), (3, 30, 20), (10, 26, 21), (7, 19))
]


def number_speller(rng):
    form, unit = rng.choice(["{}", "{:.3f}", "{:,}", "{:E}"]), rng.choice(["", "", "", " kg/h", "°C"])
    marks = str.maketrans(",.", rng.choice([",.", ".,", " ,"]))
    minus = rng.choice(["-", "-", "−", "'-"])
    return lambda number: (minus * (number < 0) + form.format(abs(number))).translate(marks) + unit


def time_speller(rng, zone):
    """The names of the time's columns, and a function that gives its cells."""
    date, clock = rng.choice(DATES), rng.choice(CLOCKS)
    names, forms = rng.choice(
        [
            (["Timestamp"], [f"{date} {clock}"]),
            (["Date", "Time"], [date, clock]),
            (["Date", "Hour", "Minute"], [date, "%H", "%M"]),
            (["Year", "Month", "Day", "Hour", "Minute"], ["%Y", "%m", "%d", "%H", "%M"]),
            (["Time", "Offset"], [f"{date} %H:%M", "%z"]),
        ]
    )
    return names, lambda time: [time.astimezone(zone).strftime(form) for form in forms]


def lay_out(rng, truth, times, zone):
    """The rows of a file, header first. Where there is a quality column, a bad row is added."""
    (time_names, when), spell, tags = time_speller(rng, zone), number_speller(rng), list(truth)
    layout = rng.choice(["wide", "row quality", "tag quality", "long", "long by tag", "long quality"])
    bad = times[-1] + (times[1] - times[0])
    samples = [(time, "Good") for time in times] + [(bad, "Bad")] * ("quality" in layout)
    samples = samples[:: rng.choice([1, 1, -1])]

    def cell(tag, time):
        return spell(truth[tag].get(time, 0.0))

    if layout.startswith("long"):
        pairs = [(tag, sample) for sample in samples for tag in tags]
        pairs.sort(key=lambda pair: tags.index(pair[0]) * (layout == "long by tag"))
        rows = [[*when(time), tag, cell(tag, time), code] for tag, (time, code) in pairs]
        rows = [[*time_names, "TagName", "Value", "Quality"], *rows]
        return rows if "quality" in layout else [row[:-1] for row in rows]
    rows = [time_names, *(when(time) for time, _ in samples)]
    for tag in tags:
        columns = [[tag, *(cell(tag, time) for time, _ in samples)]]
        if layout == "tag quality" or (layout == "row quality" and tag == tags[-1]):
            columns.append(
                [f"{tag} Quality" if "tag" in layout else "Quality", *(code for _, code in samples)]
            )
        rows = [[*row, *cells] for row, *cells in zip(rows, *columns, strict=True)]
    return rows


def save(rng, rows):
    out = io.StringIO()
    quoting, end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    csv.writer(out, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=end).writerows(rows)
    return out.getvalue().splitlines(keepends=True)


def damage(rng, lines):
    """Only damage that leaves a trace: a digit that is changed for another leaves none."""
    place = rng.randrange(1, len(lines))
    line = lines[place]
    cut = line[: rng.randrange(len(line))]
    signs = [found.start() for found in re.finditer("[;\t](?!s=)", line)] or [len(line)]
    sign = rng.choice(signs)
    return rng.choice(
        [
            [*lines[:place], cut],
            [*lines[:place], *lines[place + 1 :]],
            [*lines[:place], lines[0], *lines[place:]],
            [*lines[:place], "\n", "Connection lost\n", *lines[place:]],
            [*lines[:place], "\0" * 20 + "\n", *lines[place + 1 :]],
            [*lines[:place], line[:sign] + line[sign + 1 :], *lines[place + 1 :]],
            [*lines[:place], line[: sign + 1] + line[sign:], *lines[place + 1 :]],
            [*lines[:place], '"' + line, *lines[place + 1 :]],
        ]
    )


@settings(max_examples=4 * settings().max_examples)
@given(st.integers(0, 2**32))
def test_a_table_comes_back_or_is_refused_and_never_gives_another_value(tmp_path_factory, seed):
    rng = random.Random(seed)
    zone = ZoneInfo(rng.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"]))
    start, step = rng.choice(STARTS), timedelta(minutes=rng.choice([10, 30, 60, 480, 1440]))
    times = [start + step * n for n in range(rng.choice([3, 8, 40]))]
    truth = {
        tag: {time: round(rng.uniform(-2000, 9000), decimals) for time in times}
        for tag in rng.sample(NAMES, rng.randint(1, 3))
        for decimals in [rng.randint(0, 3)]
    }
    lines = save(rng, lay_out(rng, truth, times, zone))
    is_damaged = rng.random() < 0.4
    title = rng.choice(["", "", "Export of kiln 2, raw\n\n", "From;2024-01-01\n"])
    text = title + "".join(damage(rng, lines) if is_damaged else lines)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-8" if "−" in text else "cp1252"])
    other = "Time,other\n2020-01-01 00:00,1\n"  # shows that this source ends its lines
    try:
        data = read(tmp_path_factory.mktemp("trip"), other, text.encode(encoding), zone=zone.key)
    except SourceError as error:
        assert "export1.csv" in str(error) and (is_damaged or "is ambiguous; set `" in str(error)), text
        return
    found = by_tag(data.samples.filter(pc.field("good") & ~pc.is_nan(pc.field("value"))))
    numbers = {(tag, *sample) for tag in found for sample in found[tag].items() if tag != "other"}
    expected = {(tag, f"{time:%F %T}", number) for tag in truth for time, number in truth[tag].items()}
    assert numbers <= expected, text
    assert is_damaged or numbers == expected or "twice" in "".join(data.notes), text
