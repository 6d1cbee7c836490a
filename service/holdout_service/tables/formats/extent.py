"""How far a worksheet's filled cells reach, found without loading them."""

from string import digits
from xml.parsers import expat


class Extent:
    """A row or a cell may leave out its place, and then follows the one before it.

    >>> sheet = Extent(b'<a><row r="7"><c r="B7"/><c><v>1</v></c></row><row><c/></row></a>')
    >>> sheet.rows, sheet.columns
    (7, 3)
    """

    def __init__(self, xml: bytes) -> None:
        self.rows = self.columns = 0
        self._row, self._column, self._row_of_cell = 1, 0, 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.Parse(xml, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "row":
            self._row = int(attributes.get("r", self._row))
        elif tag == "c" and (place := attributes.get("r")):
            letters = place.rstrip(digits)
            self._row_of_cell, self._column = int(place[len(letters) :]), _column_number(letters)
        elif tag == "c":
            self._row_of_cell, self._column = self._row, self._column + 1
        elif tag in ("v", "is"):
            self.rows = max(self.rows, self._row_of_cell)
            self.columns = max(self.columns, self._column)

    def _end(self, name: str) -> None:
        if name == "row" or name.endswith(":row"):
            self._row, self._column = self._row + 1, 0


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper()[:8]:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number
