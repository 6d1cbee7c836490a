"""A signed-in request, as a page sees it."""

from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response

from holdout.protocol.actions import Action
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.listing import ListQuery
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.models import Paging
from holdout_service.web import rendering
from holdout_service.web.forms import Form

# How many lines a page shows.
SCREENFUL = 100
WHOLE = 10_000  # the most that a use case gives at once


@dataclass(frozen=True)
class Visit:
    request: Request
    form: Form

    @property
    def caller(self) -> Caller:
        caller: Caller = self.request.state.caller
        return caller

    @property
    def query(self) -> Form:
        """The URL's parameters, read as a form: a filter that is left empty is still sent."""
        sent = self.request.query_params
        return Form({name: [text.encode() for text in sent.getlist(name)] for name in sent})

    @property
    def paging(self) -> Paging:
        return self.query.read(Paging, limit=SCREENFUL)

    @property
    def listing(self) -> ListQuery:
        return self.query.read(ListQuery, limit=SCREENFUL, sort=self.query.text("sort") or "newest")

    def then(self, action: Action) -> Caller:
        """Return the caller for the page's next use case, which owes a log entry of its own."""
        caller = self.caller
        if not caller.is_logged:
            raise RuntimeError("an answer without a log entry")
        caller.action, caller.log_id, caller.is_logged = action, VAULT_LOG, False
        caller.entrant = caller.spec = None
        return caller

    def page(self, template: str, /, **context: Any) -> Response:
        return rendering.page(self.request, template, **context)

    def go(self, url: str) -> Response:
        return rendering.redirect(self.request, url)
