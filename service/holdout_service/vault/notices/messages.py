"""A notice as it is posted: a Standard Webhook (standardwebhooks.com, 1.0.0) or a chat message."""

import base64
import hmac
import html
import re
import secrets
from dataclasses import dataclass
from datetime import datetime

from pydantic_core import to_json

from holdout.protocol.notices import stamp
from holdout.protocol.wording import clipped, printable
from holdout_service.runtime import Runtime
from holdout_service.store.schema import Subscription, TestSet
from holdout_service.vault.notices.events import Notice

_SECRET_PREFIX = "whsec_"
_LONGEST_SUMMARY = 1200  # With its stamp it fits the shortest of chats' limits.
# What chats turn into a mention or a link, some of them even in a block of code.
_ACTIVE = re.compile(r"[@#]|:(?=/|[^\W\d])|\.(?=[^\W\d])|\.(?=\d+\.\d)")


@dataclass(frozen=True, repr=False)
class Message:
    address: str
    headers: dict[str, str]
    body: bytes


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def message_for(
    runtime: Runtime,
    test_set: TestSet,
    subscription: Subscription,
    notice: Notice,
    notice_id: str,
    time: datetime,
) -> Message:
    """Sign a notice. Call it once its log entry is committed, so the checkpoint covers that."""
    with runtime.database.read() as session:
        checkpoint = runtime.signer.checkpoint(session, test_set.id)
    summary = clipped(printable(f"{test_set.name}: {notice.summary}"), _LONGEST_SUMMARY)
    witness = stamp(test_set.name, checkpoint)
    if subscription.format == "slack":
        body = to_json({"text": f"```\n{inert(summary)}\n\n{witness}\n```"})
    else:
        data = {"test_set": test_set.name, "subscription": subscription.id, **notice.data}
        event = {"type": notice.type, "timestamp": time, "data": data, "summary": summary}
        body = to_json(event | {"checkpoint": checkpoint, "witness": witness})
    sent_at = str(int(runtime.clock().timestamp()))
    key = base64.b64decode(subscription.target["secret"].removeprefix(_SECRET_PREFIX))
    signature = hmac.digest(key, f"{notice_id}.{sent_at}.".encode() + body, "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "holdout",
        "webhook-id": notice_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    return Message(subscription.target["address"], headers, body)


def inert(text: str) -> str:
    r"""Return one line for a chat's block of code, where it can end no block and call nobody.

    >>> inert("<!here> `a` @all a.io 0.91").replace("\u200b", "_")
    "&lt;!here&gt; 'a' @_all a._io 0.91"
    """
    return html.escape(_ACTIVE.sub("\\g<0>\u200b", text.replace("`", "'")), quote=False)
