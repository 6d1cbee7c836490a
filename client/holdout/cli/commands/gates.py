"""Gating releases: the rule, what is in production, and verdicts."""

import math
from typing import Annotated

import typer

from holdout._client.files import save_file
from holdout._client.gates import Gates
from holdout._views import gates
from holdout._views.blocks import Heading
from holdout.cli.connection import open_set
from holdout.cli.files import spec_named, writable
from holdout.cli.options import SPEC_HELP, SetName, argument, number, option, switch
from holdout.cli.replies import Reply, Status
from holdout.cli.terminal import Block, next_step
from holdout.protocol import shell

Spec = Annotated[str, argument("SPEC", SPEC_HELP)]


def set_gate(
    name: SetName,
    margin: Annotated[
        str | None,
        option("--margin", "NUMBER", "How much worse than production a candidate may be."),
    ] = None,
    metric: Annotated[
        str | None, option("--metric", "METRIC", "Of the margins. Default: the set's first.")
    ] = None,
    each_slice: Annotated[
        bool, switch("--each-slice", "Fail a candidate that is shown to be worse on any slice.")
    ] = False,
    slice_margin: Annotated[
        str, option("--slice-margin", "NUMBER", "How much worse a slice may be. Default: 0.")
    ] = "0",
    at_least: Annotated[
        list[str] | None, option("--at-least", "METRIC=NUMBER", "A score to reach. Repeatable.")
    ] = None,
    at_most: Annotated[
        list[str] | None, option("--at-most", "METRIC=NUMBER", "The same for a loss.")
    ] = None,
    submitters_promote: Annotated[
        bool, switch("--submitters-promote", "Let submitters, such as CI, promote what passes.")
    ] = False,
) -> Reply:
    """Set the rule that later candidates must pass.

    It replaces the whole of an earlier rule, for what is scored from now on.

    holdout set-gate churn --margin 0.01 --each-slice --at-least roc_auc=0.8
    """
    allowed = None if margin is None else _amount(margin, "--margin")
    allowed_in_slices = _amount(slice_margin, "--slice-margin")
    floors, ceilings = _limits(at_least, "--at-least"), _limits(at_most, "--at-most")
    changed = open_set(name).set_gate(
        margin=allowed,
        metric=metric,
        each_slice=each_slice,
        slice_margin=allowed_in_slices,
        at_least=floors,
        at_most=ceilings,
        submitters_promote=submitters_promote,
    )
    view = _standing(name, changed)
    if not changed.production and (margin is not None or each_slice):
        view += next_step("Name the baseline", f"holdout promote {shell.quote(name)} SPEC")
    return Reply(changed.raw, view)


def promote(
    name: SetName,
    spec: Spec,
    reason: Annotated[str | None, option("--reason", "TEXT", "Why. It goes into the log.")] = None,
) -> Reply:
    """Make a scored spec @production, the baseline of later candidates.

    @production then works wherever a spec is named.

    holdout promote churn deep
    """
    changed = open_set(name).promote(spec_named(spec), reason=reason)
    return Reply(changed.raw, _standing(name, changed))


def gate(
    name: SetName,
    spec: Spec,
    markdown: Annotated[
        str | None, option("--markdown", "FILE", "Write a comment for a pull request.")
    ] = None,
    receipt: Annotated[
        str | None, option("--receipt", "FILE", "Save the proof of the verdict.")
    ] = None,
) -> Reply:
    """Judge a scored spec. Exit with 0 if it passes, and with 8 if it fails or is unclear.

    The rule and the baseline are those from before it was scored. It spends no look, and asking
    again gives the same verdict.

    holdout gate churn deep --markdown comment.md
    """
    comment = markdown and writable(markdown, flag="--markdown", beside=[spec])
    proof = receipt and writable(receipt, flag="--receipt", beside=[spec, markdown or spec])
    verdict = open_set(name).gate(spec_named(spec))
    if comment:
        save_file(comment, verdict.markdown().encode())
    if proof:
        verdict.receipt.save(proof)
    status = Status.DONE if verdict.passed else Status.NOT_PASSED
    return Reply(verdict.raw, gates.verdict(verdict.raw), status)


def history(name: SetName) -> Reply:
    """Show a gate's rules, what was in production, and the verdicts.

    holdout gates churn
    """
    found = open_set(name).gates().raw
    return Reply(found, gates.history(found))


def _standing(name: str, changed: Gates) -> list[Block]:
    return [Heading(f"The gate of {name}", "from now on"), gates.standing(changed.raw)]


def _amount(text: str, flag: str) -> float:
    """A percentage could be of the baseline's score or of the scale, so it is not taken."""
    try:
        amount = math.nan if "%" in text else number(text)
    except ValueError:
        amount = math.nan
    if not math.isfinite(amount):
        message = f"give a number in the metric's own units, such as 0.01, not {text!r}."
        raise typer.BadParameter(message, param_hint=flag)
    return amount


def _limits(texts: list[str] | None, flag: str) -> dict[str, float]:
    limits: dict[str, float] = {}
    for text in texts or ():
        metric, _, limit = (part.strip() for part in text.rpartition("="))
        if not metric or metric in limits:
            message = f"give each metric once, as in roc_auc=0.8, not {text!r}."
            raise typer.BadParameter(message, param_hint=flag)
        limits[metric] = _amount(limit, flag)
    return limits
