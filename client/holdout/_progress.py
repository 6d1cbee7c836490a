"""A progress bar for long transfers, where someone is there to see it."""

import sys
from collections.abc import Iterable, Iterator

_LONG_BYTES = 8 * 2**20


def tracked(chunks: Iterable[bytes], label: str, total: int) -> Iterator[bytes]:
    if total < _LONG_BYTES or not (sys.stderr and sys.stderr.isatty()):
        yield from chunks
        return

    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn(label),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        for chunk in chunks:
            yield chunk
            bar.advance(task, len(chunk))
