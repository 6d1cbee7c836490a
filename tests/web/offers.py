"""What the pages of a set offer to a visitor, read from their HTML, and how each is pressed."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urlsplit


@dataclass
class Button:
    """`form` has the hidden fields of its form, and `own` what the button itself sends."""

    url: str
    form: dict
    own: dict = field(default_factory=dict)

    @property
    def word(self):
        """The last part of its address, and what the button itself says of the request."""
        word = self.url.removesuffix("/review").rpartition("/")[2]
        return word + ("-dev" if self.own.get("on") == "dev" else "")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.links, self.buttons = html, [], []
        self.fields, self._form = {}, {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = defaultdict(str, attributes)
        if tag == "a":
            self.links.append(given["href"].partition("#")[0])
        elif tag == "form":
            self.fields, self._form = {}, given
        elif tag == "input" and (given["type"] == "hidden" or given["name"] == "confirm"):
            self.fields[given["name"]] = given["value"]
        elif tag == "button" and given["type"] != "button" and self._posts(given):
            own = {given["name"]: given["value"]} if given["name"] else {}
            self.buttons.append(
                Button(given["formaction"] or self._form["action"], self.fields, own)
            )

    def _posts(self, button):
        return (button["formmethod"] or self._form.get("method")) == "post"


def crawl(visitor, home):
    """Follow every link under `home`, and return the replies by address.

    Filters and formats are not followed, since they offer nothing else.
    """
    replies, waiting = {}, [home]
    while waiting:
        url = waiting.pop()
        key = url if re.search(r"/inputs\?spec|labels=", url) else urlsplit(url).path
        if key in replies:
            continue
        replies[key] = reply = visitor.get(url)
        assert reply.is_success, f"{url} is offered, and answers {reply.status_code}"
        if "text/html" in reply.headers["content-type"]:
            waiting += [link for link in Page(reply.text).links if link.startswith(f"{home}/")]
    return replies


def buttons_in(replies, home):
    pages = (Page(it.text) for it in replies.values() if "text/html" in it.headers["content-type"])
    return [button for page in pages for button in page.buttons if button.url.startswith(home)]


def press(visitor, button, files=None, **typed):
    """Send the form. Where the button asks for a review, confirm that too."""
    fields = button.form | button.own | typed
    reply = visitor.post(button.url, data=fields, files=files)
    if button.url.endswith("/review") and reply.is_success:
        review = Page(reply.text.partition("<main")[2])
        url = button.url.removesuffix("/review")
        reply = visitor.post(url, data=fields | review.fields | typed, files=files)
    said = " ".join(reply.text.partition('role="alert"')[2].split())[:400]
    assert reply.status_code in (200, 204), f"{button.url} is offered, and refused: {said}"
