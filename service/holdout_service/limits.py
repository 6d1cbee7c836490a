"""How much the vault takes at once."""

import re
from dataclasses import dataclass

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal

# An entry of `notice_hosts`.
NOTICE_HOST = re.compile(
    r"((?P<scheme>https?)://)?(?P<below>\*\.(?=[^.]+\.))?"
    r"(?P<name>[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:(?P<port>[1-9][0-9]{0,4}))?"
)


@dataclass(frozen=True)
class Limits:
    """The operator sets each limit as HOLDOUT_ and its name in capitals."""

    max_upload_bytes: int = 2**30
    max_unpacked_bytes: int = 2**31
    max_rows: int = 20_000_000
    max_columns: int = 10_000
    max_cell_bytes: int = 2**23
    max_bytes_per_row: int = 2**20
    max_pipeline_bytes: int = 2**20
    max_pipeline_depth: int = 64
    max_file_bytes: int = 2**34
    max_user_bytes: int = 2**35
    max_user_files: int = 10_000
    max_job_seconds: int = 3600
    max_job_memory_bytes: int = 2**32
    max_job_processes: int = 2048
    max_job_disk_bytes: int = 2**35
    job_lease_seconds: float = 60
    notice_hosts: tuple[str, ...] = ()
    notice_timeout_seconds: float = 15

    def require(self, limit: str, amount: int, what: str, times: int = 1) -> None:
        """Refuse an `amount` past `times` the limit called `limit`. `what` is, say, "rows"."""
        most: int = getattr(self, limit) * times
        if amount > most:
            setting = f"HOLDOUT_{limit.upper()}"
            raise Refusal(
                Code.TOO_LARGE,
                f"This vault takes at most {most:,} {what}. "
                f"Send less, or ask its operator to raise {setting}.",
                limit=setting,
            )
