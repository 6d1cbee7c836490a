"""A large file goes into a vault and comes out again, while the server's memory is watched.

python benchmarks/storage.py [--gigabytes 10] [--database URL] [--s3] [--folder DIR]

It needs three times the file's size on a disk. `--s3` starts SeaweedFS, whose `weed` must be
on the path.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import peak_megabytes, seconds, verdict

from tests.support.buckets import s3_store
from tests.support.servers import running_server


def write_file(path: Path, size: int) -> None:
    block = os.urandom(10**7)
    with path.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--database", help="an empty PostgreSQL database")
    parser.add_argument("--s3", action="store_true")
    parser.add_argument("--folder", default="/tmp", help="on a disk, and not in memory")
    options = parser.parse_args()
    size = round(options.gigabytes * 10**9)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        if options.s3:
            stack.enter_context(s3_store("seaweedfs", folder))
        server = stack.enter_context(running_server(folder, options.database))
        vault, file = stack.enter_context(server.admin()), folder / "file"
        write_file(file, size)
        vault.uploads.list()
        server_before, client_before = (
            peak_megabytes(server.process.pid),
            peak_megabytes(os.getpid()),
        )

        sending = seconds(lambda: vault.uploads.add(file))
        file.unlink()
        fetching = seconds(lambda: vault.uploads.download("file", file))  # It checks the hash.

        assert file.stat().st_size == size
        entries = sum(len(list(vault.log(action=action))) for action in ("upload", "fetch_upload"))
        growth = peak_megabytes(server.process.pid) - server_before
    print(
        f"{options.gigabytes:g} GB: in at {size / sending / 1e6:.0f} MB/s and out at "
        f"{size / fetching / 1e6:.0f} MB/s, with the client's hashing. Log entries: {entries}. "
        f"The client's peak grew by {peak_megabytes(os.getpid()) - client_before:.0f} MB."
    )
    return verdict("Growth of the server's peak", growth, "at most", 300, " MB")


if __name__ == "__main__":
    sys.exit(not main())
