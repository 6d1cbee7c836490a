"""What erasing a set would destroy, and what it did."""

from holdout._views.blocks import Json
from holdout.protocol.wording import counted


def version_line(version: Json) -> str:
    amounts = [counted(version[f"{what}s"], what) for what in ("row", "spec", "look", "job")]
    return f"{version['name']}: {', '.join(amounts)}"


def consequences(review: Json) -> list[str]:
    lines = [
        "Erasing destroys the labels, inputs, files, predictions, pipelines, job logs, withheld "
        "scores, free text and key. It cannot be undone.",
    ]
    if review["uploads"]:
        lines.append(f"It also deletes {counted(review['uploads'], 'upload')} of bundles or data.")
    lines += _shared(review)
    name = "It was never scored, so its name becomes free."
    return [
        *lines,
        "The log stays: who did what and when, the looks, the released scores and your reason.",
        name if review["frees_name"] else "It has been scored, so its name stays taken.",
    ]


def outcome(erased: Json) -> list[str]:
    names = ", ".join(version["name"] for version in erased["versions"])
    lines = [f"Already erased: {names}." if erased["replayed"] else f"Erased {names}."]
    if erased["frees_name"]:
        lines.append(f"The name is free again, and the log is kept as {erased['name']}.")
    return [*lines, *_shared(erased), *aftermath(is_purged=erased["purged"])]


def aftermath(*, is_purged: bool) -> list[str]:
    pending = (
        "Its bytes are not purged from the database's files or the bucket yet. The server keeps "
        "trying, and its log says what is in the way. Erase again to try now."
    )
    backups = "Earlier backups still hold the set. Ask the vault's operator to replace them."
    return [backups] if is_purged else [pending, backups]


def _shared(review: Json) -> list[str]:
    count = review["shared_uploads"]
    return [f"Bundles that stay, since other sets rest on them: {count:,}."] if count else []
