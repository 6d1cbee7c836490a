"""A document as HTML or Markdown. Each template escapes every value that it is given."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from holdout_service.reports.document import MEANINGS, Cell, Document, Section, Table

Format = Literal["html", "markdown"]

_STYLE = files(__package__).joinpath("templates", "report.css").read_text("utf-8")


def inline_source(text: str) -> str:
    """What lets one inline style or script through a content security policy."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {inline_source(_STYLE)}; base-uri 'none'; form-action 'none'"
)

# Markup, and what some renderers turn into links, emoji or formulas. An underscore within a word
# is none of those.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$#{}^@]|(?<![^\W_])_|_(?![^\W_])|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE
)


def _visible(text: str) -> str:
    """Controls, and marks that turn the direction of writing, could disguise their neighbours."""
    if text.isprintable():
        return text
    return "".join(
        it if it.isprintable() or it == "\n" else " " if it.isspace() else f"\\u{ord(it):04x}"
        for it in text
    )


def _for_html(value: Any) -> Any:
    return _visible(value) if type(value) is str else value


def _for_markdown(value: Any) -> str:
    r"""
    >>> print(_for_markdown("roc_auc | <b>\n[x](http://y)"))
    roc_auc \| \<b\> \[x\](http\://y)
    """
    if isinstance(value, Markup):
        return value
    return _MARKUP.sub(r"\\\g<0>", _visible(str(value)).replace("\n", " "))


def _runs(section: Section) -> list[tuple[str, list[Any]]]:
    """Neighbouring blocks of one kind, without the tables that have no rows."""
    blocks = (it for it in section.blocks if not isinstance(it, Table) or it.rows)
    return [(kind, list(run)) for kind, run in groupby(blocks, lambda it: type(it).__name__)]


def _environment(**options: Any) -> Environment:
    environment = Environment(
        loader=PackageLoader(str(__package__)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    environment.filters |= {
        "runs": _runs,
        "cell": lambda it: Cell(it) if isinstance(it, str) else it,
        "count": "{:,}".format,
    }
    environment.globals |= {"MEANINGS": MEANINGS, "POLICY": POLICY, "STYLE": Markup(_STYLE)}
    return environment


_TEMPLATES = {
    "html": (_environment(autoescape=True, finalize=_for_html), "report.html"),
    "markdown": (_environment(finalize=_for_markdown), "report.md"),
}


def render(document: Document, form: Format) -> str:
    environment, name = _TEMPLATES[form]
    return environment.get_template(name).render(report=document) + "\n"
