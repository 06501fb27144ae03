"""Small files for the reader's tests, and their samples as plain values."""

from zoneinfo import ZoneInfo

from plantrank_connectors.files.reader import read_files
from plantrank_connectors.files.settings import FileFormat


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, *contents, zone="UTC", **options):
    paths = [write(folder, f"export{n}.csv", content) for n, content in enumerate(contents)]
    return read_files(paths, ZoneInfo(zone), FileFormat(**options))


def by_tag(samples):
    """{tag: {UTC time as text: number or text}}, in time order."""
    found = {}
    for row in samples.sort_by("time").to_pylist():
        series, time = found.setdefault(row["tag"], {}), str(row["time"].replace(tzinfo=None))
        assert time not in series
        series[time] = row["value"] if row["text"] is None else row["text"]
    return found


def values(data, tag):
    return list(by_tag(data.samples)[tag].values())


def times(data, tag):
    return list(by_tag(data.samples)[tag])
