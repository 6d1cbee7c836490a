"""Requests made from the OpenAPI document, so that a new route is tested without being named."""

import itertools
import json
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

import httpx

_FEW_CHOICES = 4


class CannotBuild(AssertionError):
    pass


@dataclass(frozen=True)
class Route:
    """`Route("GET", "/sets/{name}")` describes a page that the document leaves out."""

    method: str
    path: str
    operation: dict = field(default_factory=dict, compare=False, repr=False)

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def word(self):
        """The last fixed part of the path, such as `submissions`."""
        return [part for part in self.path.split("/") if "{" not in part][-1]

    @property
    def placeholders(self):
        return re.findall(r"{(\w+)", self.path)

    @property
    def content(self):
        """The body's media type and schema, or two Nones."""
        content = self.operation.get("requestBody", {}).get("content", {})
        return next(((kind, it["schema"]) for kind, it in content.items()), (None, None))

    def parameters(self, place):
        return {it["name"]: it for it in self.operation.get("parameters", []) if it["in"] == place}


@dataclass
class Draft:
    """A request whose parts a test can still change."""

    route: Route
    path: dict
    query: dict
    json: object = None  # the body, or a form's `settings`
    files: dict = field(default_factory=dict)  # by part; a lone file has the name ""

    def send(self, client):
        parts = {name: quote(_as_text(value), safe="") for name, value in self.path.items()}
        url = re.sub(r"{(\w+)[^}]*}", lambda found: parts[found[1]], self.route.path)
        query = f"?{urlencode(self.query, doseq=True)}" if self.query else ""
        return client.request(self.route.method, url + query, **self._body())

    def _body(self):
        text = self.json if isinstance(self.json, bytes) else json.dumps(self.json).encode()
        match self.route.content[0]:
            case None:
                return {}
            case "application/json":
                return {"content": text}
            case "multipart/form-data":
                return {"files": ({"settings": text} if self.json else {}) | self.files}
        return {"content": self.files[""]}


def _as_text(value):
    return value if isinstance(value, bytes) else str(value)


def api_routes(url):
    document = (
        httpx.get(f"{url}/openapi.json", trust_env=False, timeout=120).raise_for_status().json()
    )
    schemas = document["components"]["schemas"]
    return [
        Route(method.upper(), path, _inlined({**operation, "responses": {}}, schemas))
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]


def _inlined(node, schemas, within=()):
    if isinstance(node, list):
        return [_inlined(item, schemas, within) for item in node]
    if not isinstance(node, dict):
        return node
    if name := node.get("$ref", "").rpartition("/")[2]:
        return {} if name in within else _inlined(schemas[name], schemas, (*within, name))
    return {key: _inlined(value, schemas, within) for key, value in node.items()}


def drafts(route, scene, *, every_combination=False):
    """Valid requests, with each choice of each parameter that has few, such as `format`."""
    in_path, in_query = route.parameters("path"), route.parameters("query")
    choices = {
        name: options
        for name, it in (in_path | in_query).items()
        if 0 < len(options := _choices(_plain(it["schema"]))) <= _FEW_CHOICES
    }
    combinations = itertools.product if every_combination else _one_at_a_time
    for picked in combinations(*choices.values()):
        known = scene.known(route) | dict(zip(choices, picked, strict=True))
        try:
            path = {
                name: _value(name, in_path.get(name, {}).get("schema", {}), known)
                for name in route.placeholders
            }
            query = {
                name: _value(name, it["schema"], known)
                for name, it in in_query.items()
                if it.get("required") or name in choices
            }
            yield Draft(route, path, query, *_body(route, scene, known))
        except KeyError as error:
            raise CannotBuild(
                f"Cannot build a request for {route}: no value for {error}. "
                "Give its schema `examples`, or add it to Scene in tests/support/scenes.py."
            ) from None


def _one_at_a_time(*choices):
    """The first choices, then each other choice on its own, and then the last ones together.

    >>> ["".join(picked) for picked in _one_at_a_time("ab", "xy", "01")]
    ['ax0', 'bx0', 'ay0', 'ax1', 'by1']
    """
    first, last = (tuple(options[end] for options in choices) for end in (0, -1))
    alone = [
        (*first[:place], option, *first[place + 1 :])
        for place, options in enumerate(choices)
        for option in options
    ]
    return dict.fromkeys([first, *alone, last])


def _choices(schema):
    return (False, True) if schema.get("type") == "boolean" else schema.get("enum", ())


def _body(route, scene, known):
    kind, schema = route.content
    known = known | {"name": scene.new_name}  # in a body, it names something new
    if kind is None:
        return None, {}
    if kind == "application/json":
        return _value("the body", schema, known) | scene.extras(route), {}
    if kind != "multipart/form-data":
        return None, {"": scene.file(route.word)}
    parts = dict(schema["properties"])
    settings = parts.pop("settings", None)
    # The scene's rows have neither.
    files = {part: scene.file(part) for part in parts if part not in ("files", "history")}
    return settings and _value("settings", settings, known) | scene.extras(route), files


def _plain(schema):
    return schema.get("anyOf", [schema])[0]


def _value(name, schema, known):
    plain = _plain(schema)
    if name in known:
        value = known[name]() if callable(known[name]) else known[name]
        return [value] if plain.get("type") == "array" and not isinstance(value, list) else value
    for key in ("examples", "enum"):
        if given := schema.get(key) or plain.get(key):
            return given[0]
    match plain.get("type"):
        case "object":
            return {
                it: _value(it, plain["properties"][it], known) for it in plain.get("required", ())
            }
        case "array":
            return [_value(name, plain["items"], known)]
        case "integer":
            return int(plain.get("minimum", 1))
        case "boolean":
            return False
    raise KeyError(name)
