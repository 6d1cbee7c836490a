"""Users' Markdown and the vault's messages as HTML. Whatever they hold stays text."""

import re

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

# An image would tell another host who reads the page.
_markdown = MarkdownIt("js-default", {"html": False}).disable("image")


def markdown(text: str) -> Markup:
    """Its headings start below the page's own.

    >>> markdown("# <b>Rules</b>")
    Markup('<h3>&lt;b&gt;Rules&lt;/b&gt;</h3>\\n')
    """
    tokens = _markdown.parse(text)
    top = min((int(it.tag[1]) for it in tokens if it.type == "heading_open"), default=1)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) - top + 3, 6)}"
        # A table's alignment: the content security policy allows no style attribute.
        if style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).removeprefix("text-align:"))
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def message(text: str) -> Markup:
    """
    >>> message("Run `a <b>`.")
    Markup('Run <code>a &lt;b&gt;</code>.')
    """
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
