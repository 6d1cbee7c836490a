"""Pages over plain HTTP, for tests that need no browser."""

import re

import httpx


class Visitor(httpx.Client):
    """Keeps its cookies, and sends forms with the token of the last page that had one."""

    csrf = None

    def __init__(self, url, **options):
        # It is all plain HTTP, and loading the usual certificates is slow.
        super().__init__(base_url=url, trust_env=False, verify=False, timeout=120, **options)

    def open(self, path, **options):
        page = self.get(path, **options)
        if found := re.search(r'name="csrf" value="(\w+)"', page.text):
            self.csrf = found[1]
        return page

    def send_form(self, path, files=None, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields}, files=files)

    def review(self, path, files=None, **fields):
        """The field by which the form at `path` shows that it was reviewed, if that went well."""
        reply = self.send_form(f"{path}/review", files, **fields)
        return dict(re.findall(r'name="(reviewed)" value="(\w+)"', reply.text))

    def send_reviewed(self, path, files=None, **fields):
        return self.send_form(path, files, **fields, **self.review(path, files, **fields))

    def sign_in(self, token):
        self.open("/sign-in")
        reply = self.send_form("/sign-in", token=token)
        assert "location" in reply.headers, reply.text
        self.open("/")
        return self

    @property
    def is_signed_in(self):
        return self.get("/").status_code == 200
