"""What only a competition has."""

from typing import Annotated

import typer

from holdout._views.blocks import Column, Table
from holdout._views.words import listed
from holdout.cli.connection import open_set
from holdout.cli.files import spec_named
from holdout.cli.options import SPEC_HELP, Reason, SetName, argument, switch
from holdout.cli.replies import Reply, list_reply
from holdout.protocol.specs import short


def pick(
    name: SetName,
    specs: Annotated[list[str] | None, argument("SPEC...", SPEC_HELP)] = None,
    clear: Annotated[bool, switch("--clear", "Go back to your best public scores.")] = False,
) -> Reply:
    """Choose the submissions that rank you at the reveal.

    They replace earlier picks. Without picks, your best public scores are your finals.

    holdout pick cup deep wide
    """
    if bool(specs) == clear:
        raise typer.BadParameter("name the specs to pick, or give --clear alone.")
    finals = open_set(name).pick(*map(spec_named, specs or ()))
    picked = listed(map(short, finals["specs"]), 100) or "its best public scores"
    done = f"The finals of {finals['entrant']} are {picked} ({finals['allowed']} allowed)."
    return Reply(finals, [done])


def entrants(name: SetName) -> Reply:
    """List a competition's entrants, with their looks and finals.

    holdout entrants cup
    """
    found = open_set(name).entrants()
    rows = (
        [
            entrant["entrant"],
            listed(entrant["users"]),
            f"{entrant['looks_used']:,} of {entrant['looks']:,}",
            listed(map(short, entrant["finals"])),
            entrant["disqualified"],
        ]
        for entrant in found
    )
    table = Table(
        ["entrant", "users", Column("looks used", "number"), "finals", "disqualified"], rows
    )
    return list_reply(found, [table if found else "Nobody has been let in yet."])


def disqualify(
    name: SetName,
    entrant: Annotated[str, argument("ENTRANT", "A team, or a user who competes alone.")],
    reason: Reason,
    undo: Annotated[bool, switch("--undo", "Let the entrant compete again.")] = False,
) -> Reply:
    """Take an entrant out of the ranking. The board shows the reason.

    holdout disqualify cup owls --reason 'two accounts'
    """
    status = open_set(name).disqualify(entrant, reason=reason, undo=undo)
    standing = "is disqualified from" if status["disqualified"] else "competes again in"
    return Reply(status, [f"{status['entrant']} {standing} {name}."])
