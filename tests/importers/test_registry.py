"""A new format needs one `Format` and one entry in the registry."""

import pytest

from benchlog.errors import BenchlogError
from benchlog.importers import reader, registry
from benchlog.importers.definition import Format
from tests.support.imports import figures, imported


def read_json(document, source):
    for name, milliseconds in document["laps"].items():
        yield reader.run(name, [reader.samples("wall_time", milliseconds, "ms")])


def read_text(source):
    for line in source.printed_lines():
        if line.startswith("lap "):
            _, name, *milliseconds = line.split()
            yield reader.run(name, [reader.samples("wall_time", milliseconds, "ms")])


TOYS = {
    "json": (
        Format("toy", recognizes_json=lambda document: "laps" in document, read_json=read_json),
        '{"laps": {"sort": [1, 2, 6]}}',
    ),
    "text": (Format("toy", read_file=read_text), "starting\nlap sort 1 2 6\n"),
}


@pytest.mark.parametrize(("toy", "content"), TOYS.values(), ids=TOYS)
def test_one_entry_adds_a_format(tmp_path, monkeypatch, toy, content):
    path = tmp_path / "results"
    with pytest.raises(BenchlogError, match="no results in a format that benchlog knows"):
        imported(path, content)

    monkeypatch.setattr(registry, "FORMATS", [*registry.FORMATS, toy])
    assert figures(imported(path)) == {("sort", "wall_time"): (0.002, "s", "lower")}
    (run,) = imported(path, format="toy", name="suite", fields={"commit": "abc"})
    assert (run.benchmark, run.commit) == ("suite/sort", "abc")


@pytest.mark.parametrize("file_format", registry.FORMATS, ids=lambda file_format: file_format.name)
def test_each_format_has_its_own_name_and_one_way_to_read(file_format):
    assert [other.name for other in registry.FORMATS].count(file_format.name) == 1
    assert bool(file_format.read_file) != bool(file_format.read_json)
    assert bool(file_format.read_json) == bool(file_format.recognizes_json)
