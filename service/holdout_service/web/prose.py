"""Users' Markdown and the vault's messages as HTML. Whatever they hold stays text."""

import re
from urllib.parse import quote

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from holdout.protocol.options import Option, as_flag

# An image would tell another host who reads the page.
_markdown = MarkdownIt("js-default", {"html": False}).disable("image")

# A message names its command in brackets, after saying the same in words.
_COMMANDS_IN_BRACKETS = re.compile(
    r" \(`holdout [^`]+`(?:(?:,|,? and|,? then|,? or) `holdout [^`]+`)*\)"
)
_CODE_OR_OPTION = re.compile(r"`(?P<code>[^`]+)`|(?<![\w-])--[a-z][a-z-]+")
# The label that each option of the command line has in a form.
FIELDS = {
    f"--{name}": name.replace("-", " ").capitalize()
    for name in (
        *("classes", "column", "encoding", "folds", "gap", "group", "header-rows", "id", "target"),
        *("task", "team-column", "text", "time", "time-format", "user-column", "weight"),
    )
} | {
    "--closes-at": "Deadline",
    "--competition": "Make it a competition",
    "--dev": "Share of dev rows",
    "--dev-from": "Dev rows from",
    "--drop-unlabelled": "Leave out rows that have no label",
    "--opens-at": "Opens",
    "--positive": "Positive class",
    "--private": "Private rows",
    "--reason": "What was wrong with it",
    "--supersedes": "Corrects the spec",
    "--test": "Share of test rows",
    "--test-from": "Test rows from",
}
# The page for each operation that has one, and its link's text. {} is a set's name.
PAGES = {
    "add_team": ("/admin/teams", "Teams"),
    "add_user": ("/admin/users", "Users"),
    "amend": ("/sets/{}/amend", "Amend {}"),
    "close": ("/sets/{}/manage", "Manage {}"),
    "freeze": ("/sets/{}/specs", "The specs of {}"),
    "list": ("/", "Your test sets"),
    "plans": ("/sets/{}/specs", "The plans of {}"),
    "retire": ("/sets/{}/manage", "Manage {}"),
    "reveal": ("/sets/{}/manage", "Manage {}"),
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
    top = min((int(it.tag[1]) for it in tokens if it.type == "heading_open"), default=1)
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) - top + 3, 6)}"
        # A table's alignment: the content security policy allows no style attribute.
        if style := token.attrs.pop("style", None):
            token.attrSet("class", str(style).removeprefix("text-align:"))
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def message(text: str) -> Markup:
    """The vault's message without its commands, and with fields in place of options.

    >>> message("Close `<it>` first (`holdout close it`), or give --task.")
    Markup('Close <code>&lt;it&gt;</code> first, or give <b>Task</b>.')
    """

    def mark(found: re.Match[str]) -> str:
        if found["code"]:
            return f"<code>{found['code']}</code>"
        return f"<b>{FIELDS[found[0]]}</b>" if found[0] in FIELDS else found[0]

    escaped = escape(_COMMANDS_IN_BRACKETS.sub("", text))
    return Markup(_CODE_OR_OPTION.sub(mark, str(escaped)))


def option(way_on: Option) -> Markup:
    """Return a setting as the form's field and its value, and an operation as a link, if any.

    >>> option(Option("positive", "<2>", "to score the chance of it"))
    Markup('<b>Positive class</b>: <code>&lt;2&gt;</code> to score the chance of it')
    >>> option(Option("close", "churn", kind="operation"))
    Markup('<a href="/sets/churn/manage">Manage churn</a>')
    """
    if way_on.kind == "operation":
        if way_on.name not in PAGES:
            return Markup()
        path, text = PAGES[way_on.name]
        href = path.format(quote(str(way_on.value), safe=""))
        link = Markup('<a href="{}">{}</a>').format(href, text.format(way_on.value))
        return link + f" {way_on.effect}".rstrip()
    flag = as_flag(Option(way_on.name, True))
    field = Markup("<b>{}</b>").format(FIELDS.get(flag, way_on.name.replace("_", " ").capitalize()))
    if way_on.value is False:
        field += ": none"
    elif way_on.value is not None and way_on.value is not True:
        field += Markup(": <code>{}</code>").format(way_on.value)
    return field + f" {way_on.effect}".rstrip()
