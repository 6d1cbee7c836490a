"""In a CSV file that the vault serves, text that a spreadsheet would run follows an apostrophe."""

# For data, which programs read: a signed number and a mention that calls nothing ("@ada hi") are
# left alone. A formula behind apostrophes of its own gets one more, so that reading can always take
# one off. Both `re` and polars read this, so it has no look-ahead and no Unicode class.
FORMULA = (
    r"""['\t\n\r ]*(?:[=＝＋－＠]|[+\-][0-9.,]*[^0-9.,]|@(?:[^A-Za-z0-9_]|[^(|]*[(|]|[0-9]))"""
)


def text_cell(text: str) -> str:
    """What a user typed, such as a name or a note, as a cell that no spreadsheet will run.

    This is for exports that people open, and is never undone. Pass no number through it.

    >>> text_cell("=1+1"), text_cell("@ada"), text_cell("ada")
    ("'=1+1", "'@ada", 'ada')
    """
    may_run = text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if may_run else text
