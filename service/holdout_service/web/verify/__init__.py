"""The Verify page: a second verifier, in one file that needs no server once it is loaded."""

import json
from base64 import b64encode
from dataclasses import asdict
from functools import cache
from importlib.resources import files

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import StrictUndefined, Template
from markupsafe import Markup
from starlette.routing import Route

from holdout.protocol.actions import AFTER_ERASURE, CHANGES, KINDS, LATEST_VERSION, TEXTLESS
from holdout_service.reports.document import inline_source
from holdout_service.web.rendering import HEADERS

_STYLES = ("static/base.css", "static/layout.css", "static/forms.css", "verify/page.css")
# They share one scope, in this order: a page on disk cannot import modules.
_SCRIPTS = (
    *("faults", "bytes", "json", "source", "checkpoints", "trees", "entries", "people", "rules"),
    *("replay", "evidence", "files", "histories", "reports", "verdicts", "page"),
)


def _read(path: str) -> str:
    return files("holdout_service.web").joinpath(path).read_text("utf-8")


def _declarations() -> str:
    """The kinds of entry that a verifier must know, as JavaScript."""
    kinds = {
        name: {
            "isChange": name in CHANGES,
            "roles": sorted(kind.roles),
            "body": [{"key": key, **asdict(value)} for key, value in kind.body.items()],
            "version": kind.version,
            "mayBeSealed": kind.may_be_sealed,
            "followsErasure": name in AFTER_ERASURE,
            "isTextless": name in TEXTLESS,
        }
        for name, kind in KINDS.items()
        if name in CHANGES or kind.body
    }
    rows = ",\n".join(map(json.dumps, kinds.items()))
    return f"const LATEST_VERSION = {LATEST_VERSION};\nconst KINDS = new Map([\n{rows}\n]);\n"


@cache
def _page() -> tuple[str, str]:
    """The page and its policy, which lets it send nothing anywhere."""
    style = "\n".join(map(_read, _STYLES))
    scripts = [_read(f"verify/scripts/{name}.js") for name in _SCRIPTS]
    script = "\n".join([_declarations(), *scripts])
    policy = (
        f"default-src 'none'; script-src {inline_source(script)}; "
        f"style-src {inline_source(style)}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    mark = f"data:image/svg+xml;base64,{b64encode(_read('static/mark.svg').encode()).decode()}"
    template = Template(_read("verify/page.html"), autoescape=True, undefined=StrictUndefined)
    html = template.render(policy=policy, mark=mark, style=Markup(style), script=Markup(script))
    return html, policy


async def _verify(_: Request) -> Response:
    html, policy = _page()
    own = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(html, headers=HEADERS | own)


ROUTES = [Route("/verify", _verify, include_in_schema=False)]
