"""Files to upload, and the protocol as another client would speak it."""

import hashlib
import random
from contextlib import closing

from holdout_service.runtime import system_clock
from holdout_service.settings import Settings
from holdout_service.vault.custody import uploads
from holdout_service.vault.startup import open_vault

CHUNK = 4 * 2**20


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def saved(folder, content, name="file.bin"):
    (folder / name).write_bytes(content)
    return folder / name


def announcing(content, name="file.bin"):
    chunks = (content[at : at + CHUNK] for at in range(0, len(content), CHUNK))
    hashes = [hashlib.sha256(chunk).hexdigest() for chunk in chunks]
    return {"name": name, "size": len(content), "chunks": hashes}


def hash_of(content):
    return hashlib.sha256(bytes.fromhex("".join(announcing(content)["chunks"]))).hexdigest()


def begin(client, content, send=0):
    """Announce a file, send its first bytes, and return the path of its content."""
    client.post("/uploads", json=announcing(content)).raise_for_status()
    path = f"/uploads/{hash_of(content)}/content"
    if send:
        client.put(path, content=content[:send]).raise_for_status()
    return path


def sweep(data, database=None, clock=system_clock):
    """Sweep as a server does every few minutes."""
    runtime = open_vault(Settings(data=data, database=database), clock)
    with closing(runtime.database):
        uploads.sweep(runtime)
