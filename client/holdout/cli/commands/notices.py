"""Hearing from the vault."""

import sys
from typing import Annotated

import typer

from holdout._client.errors import NotFound
from holdout._client.subscriptions import Subscription
from holdout._views.blocks import Notes, Verbatim
from holdout._views.notices import outcome_of_test, subscription_list, subscription_table
from holdout.cli.connection import open_set
from holdout.cli.options import SetName, argument, option
from holdout.cli.replies import Reply, list_reply
from holdout.cli.terminal import Block, command, next_step
from holdout.protocol.notices import EVENTS, Format


def notify(
    name: SetName,
    url: Annotated[
        str | None, argument("[URL]", "The receiver, or - to read it from standard input.")
    ] = None,
    on: Annotated[
        list[str] | None, option("--on", "EVENTS", f"Of {', '.join(EVENTS)}. Default: all.")
    ] = None,
    form: Annotated[
        Format | None, option("--format", "webhook|slack", "Default: by the address.")
    ] = None,
    test: Annotated[str | None, option("--test", "ID", "Post a test message.")] = None,
    resume: Annotated[str | None, option("--resume", "ID", "Retry now, as this token.")] = None,
    remove: Annotated[str | None, option("--remove", "ID", "End a subscription.")] = None,
) -> Reply:
    """Have the vault post notices to a webhook or a chat, or list your subscriptions.

    looks-left:3 is for each look that leaves three or fewer, and closing:24 warns 24 hours before
    the deadline. The same URL again changes its events. Its host must be one that the vault's
    operator has allowed.

    holdout notify churn https://ci.example.org/hook --on look,looks-left:3,gate
    holdout notify churn --test 3f2a9c81d0b4
    """
    chosen = [given for given in (url, test, resume, remove) if given is not None]
    if len(chosen) > 1 or (url is None and (on or form)):
        raise typer.BadParameter(
            "give a URL with its options, or one of --test, --resume, --remove."
        )
    if "://" in name:  # As a name it would be sent in a path, which servers and proxies log.
        raise typer.BadParameter("give the test set's name before the URL.", param_hint="NAME")
    test_set = open_set(name)
    if url is not None:
        address = sys.stdin.readline().lstrip("\ufeff") if url == "-" else url
        return _subscribed(test_set.notify(address, on=on or None, format=form))
    subscriptions = test_set.subscriptions()
    if not chosen:
        listed = [subscription.raw for subscription in subscriptions]
        return list_reply(listed, [*subscription_list(listed)] if listed else ["You have none."])
    found = next((other for other in subscriptions if other.id == chosen[0].strip().lower()), None)
    if found is None:
        raise NotFound(f"You have no such subscription. `{command('notify', name)}` lists them.")
    if test is not None:
        found.test()
        return Reply({"id": found.id, "delivered": True}, [outcome_of_test({"delivered": True})])
    if resume is not None:
        resumed = found.resume().raw
        return Reply(resumed, [*subscription_list([resumed])])
    found.remove()
    return Reply(found.raw, [f"Removed subscription {found.id}."])


def _subscribed(subscription: Subscription) -> Reply:
    view: list[Block] = [subscription_table([subscription.raw])]
    if subscription.secret:
        view += [
            "",
            "The receiver checks signatures with this secret:",
            Verbatim(subscription.secret),
        ]
    test = command("notify", subscription.test_set, "--test", subscription.id)
    view += [Notes(subscription.raw["notes"]), *next_step("Post a test message", test)]
    return Reply(subscription.raw, view)
