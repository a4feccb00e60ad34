import io

import pytest

from benchlog.config.text_files import open_text

TEXTS = ["title: café\n", "a,b\n" * 5000 + "Größe €,1\n", "test a ... bench: 12 µs/iter\x1b[0m\n", "é" + "aé" * 3000]


@pytest.mark.parametrize("text", TEXTS, ids=["short", "late", "coloured", "cut mid-letter"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert open_text(io.BytesIO(text.encode(encoding))).read() == text


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("12 µs\n".encode() + "café\n".encode("cp1252"), "12 µs\ncafé\n"),
        (b"ok\0\n" + "12 µs\n".encode() * 9, "ok\0\n" + "12 µs\n" * 9),
        ("\ufeff12 µs ".encode() + b"\xe9", "12 µs é"),
        ("# coding: latin-1\n12 µs".encode(), "# coding: latin-1\n12 µs"),
        (b"", ""),
    ],
)
def test_stray_bytes_leave_the_rest_of_a_log_as_it_is(content, text):
    assert open_text(io.BytesIO(content)).read() == text
