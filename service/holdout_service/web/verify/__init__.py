"""The Verify page: a second verifier, which runs in the browser."""

from starlette.routing import Route

ROUTES: list[Route] = []
