"""The report on a test set, for a reviewer or a paper."""

import os
from pathlib import Path
from typing import Literal

from holdout._errors import HoldoutError
from holdout._sets.base import SetBase


class Reports(SetBase):
    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: Literal["html", "markdown"] | None = None,
        blind: bool = False,
    ) -> str:
        """All that happened on the set, as one self-contained page. It is saved if given a `path`.

        It is HTML, unless `format` or the path's ending (`.md`) says Markdown. `blind` replaces
        names with pseudonyms and leaves out free text, for blind review.
        """
        target = None if path is None else Path(path).expanduser()
        suffix = target.suffix.lower() if target else ""
        if suffix in (".pdf", ".docx") and not format:
            raise HoldoutError(
                f"A report is HTML or Markdown, not {suffix}. Save it as .html or .md; "
                "a browser prints the HTML to PDF."
            )
        format = format or ("markdown" if suffix in (".md", ".markdown") else "html")
        content = self._connection.download(self._path("report"), format=format, blind=blind)
        if target:
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)  # unchanged, since the log has their digest
            except OSError as error:
                raise HoldoutError(f"Cannot write {target}: {error.strerror}.") from None
        return content.decode()
