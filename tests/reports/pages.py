"""A report as a reader meets it. Markdown is rendered first, with raw HTML let through."""

from collections import defaultdict
from html.parser import HTMLParser

from markdown_it import MarkdownIt


class Page(HTMLParser):
    """`lines` and `rows` are by section heading; a row is a list of its cells' texts."""

    def __init__(self, text, form="html"):
        super().__init__()
        self.source, self.tags, self.attributes, self.code = text, set(), set(), []
        self.lines, self.rows = defaultdict(list), defaultdict(list)
        self._section, self._text = "top", []
        if form == "markdown":
            text = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag in ("li", "p", "td", "h1", "h2", "h3", "pre", "dd"):
            self._text = []
        elif tag == "small":
            self._text.append(" ")
        elif tag == "tr":
            self._row = []

    def handle_data(self, data):
        self._text.append(data)

    def handle_endtag(self, tag):
        text = " ".join("".join(self._text).split())
        if tag == "h2":
            self._section = text
        elif tag in ("li", "p", "h1", "h3", "dd"):
            self.lines[self._section].append(text)
        elif tag == "pre":
            self.code.append("".join(self._text))
        elif tag == "td":
            self._row.append(text)
        elif tag == "tr" and self._row:
            self.rows[self._section].append(self._row)

    def says(self, section, words):
        """The one line of that section with these words."""
        (line,) = (it for it in self.lines[section] if words in it)
        return line

    @property
    def text(self):
        cells = (cell for rows in self.rows.values() for row in rows for cell in row)
        return "\n".join([*(line for lines in self.lines.values() for line in lines), *cells])

    @property
    def methods(self):
        return self.lines["For a paper's methods section"][0]


def read(test_set, form="html", **options):
    return Page(test_set.report(format=form, **options), form)
