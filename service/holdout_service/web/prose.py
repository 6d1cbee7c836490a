"""Users' Markdown and the vault's messages as HTML. Whatever they hold stays text."""

import re
from urllib.parse import quote

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from holdout.protocol.options import Option

# An image would tell another host who reads the page.
_markdown = MarkdownIt("js-default", {"html": False}).disable("image")

_CODE = re.compile(r"`([^`]+)`")
# The labels of the fields that are not simply called as their setting is.
FIELDS = {
    "closes_at": "Deadline",
    "competition": "Make it a competition",
    "drop_unlabelled": "Leave out rows that have no label",
    "hidden_inputs": "Hide the test inputs",
    "opens_at": "Opens",
    "positive": "Positive class",
    "private": "Private rows",
    "reason": "What was wrong with it",
    "replaces": "Replaces the worn set",
    "supersedes": "Corrects the spec",
    "test": "Share of test rows",
}
# The page for each operation that has one, and its link's text. {} is a set's name.
PAGES = {
    "add_team": ("/admin/teams", "Teams"),
    "add_user": ("/admin/users", "Users"),
    "close": ("/sets/{}/manage", "Manage {}"),
    "examples": ("/sets/{}", "The downloads of {}"),
    "export": ("/sets/{}/export", "Download the history of {}"),
    "freeze": ("/sets/{}/specs", "Freeze a spec on {}"),
    "list": ("/", "Go home"),
    "log": ("/sets/{}/log", "Open the log of {}"),
    "plans": ("/sets/{}/specs", "The plans of {}"),
    "promote": ("/sets/{}/gate", "The gate of {}"),
    "rerun": ("/sets/{}/gate", "The gate of {}"),
    "retire": ("/sets/{}/manage", "Manage {}"),
    "reveal": ("/sets/{}/manage", "Manage {}"),
    "set_gate": ("/sets/{}/gate", "The gate of {}"),
    "show": ("/sets/{}", "Open {}"),
    "specs": ("/sets/{}/specs", "The specs of {}"),
    "split": ("/split", "Split a table"),
    "tokens": ("/account", "Your account"),
    "top_up": ("/sets/{}/manage", "Manage {}"),
}


def markdown(text: str) -> Markup:
    """Its headings start below the page's own.

    >>> markdown("# <b>Rules</b>")
    Markup('<h3>&lt;b&gt;Rules&lt;/b&gt;</h3>\\n')
    """
    tokens = _markdown.parse(text)
    top = min((int(token.tag[1]) for token in tokens if token.type == "heading_open"), default=1)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) - top + 3, 6)}"
        # A table's alignment: the content security policy allows no style attribute.
        if style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).removeprefix("text-align:"))
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def message(text: str) -> Markup:
    """Return a message of the vault, with what stands between backticks set as code.

    >>> message("Freeze a `<threshold>` first.")
    Markup('Freeze a <code>&lt;threshold&gt;</code> first.')
    """
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def option(offered: Option) -> Markup:
    """Return a setting as the form's field and its value, and an operation as a link, if any.

    >>> option(Option("positive", "<2>", "to score the chance of it"))
    Markup('<b>Positive class</b>: <code>&lt;2&gt;</code> to score the chance of it')
    >>> option(Option("close", "churn", kind="operation"))
    Markup('<a href="/sets/churn/manage">Manage churn</a>')
    """
    if offered.kind == "operation":
        if offered.name not in PAGES:
            return Markup()
        path, text = PAGES[offered.name]
        href = path.format(quote(str(offered.value), safe=""))
        link = Markup('<a href="{}">{}</a>').format(href, text.format(offered.value))
        return link + f" {offered.effect}".rstrip()
    label = FIELDS.get(offered.name, offered.name.replace("_", " ").capitalize())
    field = Markup("<b>{}</b>").format(label)
    if offered.value is False:
        field += ": none"
    elif offered.value is not None and offered.value is not True:
        field += Markup(": <code>{}</code>").format(offered.value)
    return field + f" {offered.effect}".rstrip()
