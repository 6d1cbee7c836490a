"""A progress bar for long transfers, where someone is there to see it."""

import sys
from collections.abc import Iterable, Iterator

_LONG_BYTES = 8 * 2**20


def tracked(chunks: Iterable[bytes], label: str, total: int) -> Iterator[bytes]:
    """`total` is 0 where the size is not known: the bar then appears once it proves long."""
    rest, done = iter(chunks), 0
    is_watched = sys.stderr and sys.stderr.isatty()
    while not is_watched or max(total, done) < _LONG_BYTES:
        if (chunk := next(rest, None)) is None:
            return
        done += len(chunk)
        yield chunk

    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn(label),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # a script's own output stays where it was going
    )
    task = bar.add_task(label, total=total or None, completed=done)
    with bar:
        for chunk in rest:
            yield chunk
            bar.advance(task, len(chunk))
