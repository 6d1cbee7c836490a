"""Tables as text. A long one takes a quicker way than rich, and must come out the same."""

import io

from holdout._views.blocks import Cell, Column, Heading, Table, Tag
from holdout._views.text import as_text
from holdout.cli.terminal import show


def table(length):
    columns = [Column("rank", "rank"), "name", Column("f1", "figure"), Column("more", spare=True)]
    rows = [
        [1, Cell("模型 [red]:smile:", tags=[Tag("leak")]), Cell("0.9", interval="0.8 to 1.0"), "x"],
        [20, "two\nlines \x1b[2J", Cell("withheld", ["until the reveal"]), None],
    ]
    return Table(columns, rows * (length // 2))


def piped(view):
    stream = io.StringIO()
    show(view, stream)
    return stream.getvalue()


def test_a_long_table_reads_like_a_short_one():
    for render in (piped, as_text):
        short, long = (render([Heading("t"), table(rows)]).splitlines() for rows in (2, 300))
        assert long == [*short[:2], *short[2:] * 150]
        assert "[red]:smile:" in short[2]
        assert "\\x1b[2J" in short[3]
