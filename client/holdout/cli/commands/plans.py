"""Plans: several arms and seeds, frozen together and released together."""

from pathlib import Path
from typing import Annotated

from holdout._client.errors import InvalidPipeline
from holdout._client.files import local_path
from holdout._client.replies import Json
from holdout._client.sets import TestSet
from holdout._models.describe import read_pipeline_file
from holdout._views.plans import plan_table
from holdout.cli import views
from holdout.cli.connection import open_set
from holdout.cli.options import Entrant, Reason, SetName, Yes, argument
from holdout.cli.questions import confirm
from holdout.cli.replies import Reply, list_reply
from holdout.protocol.jobs import BUNDLE, Bundle
from holdout.protocol.pipeline_files import require_plan


def plan(
    name: SetName,
    file: Annotated[str, argument("PLAN_FILE", "JSON, YAML or TOML.")],
) -> Reply:
    """Freeze several arms and seeds together, and reserve their looks.

    Every score is withheld until the last has arrived, so nobody stops early or picks a seed. The
    file is like {name: depth, seeds: [1, 2, 3], arms: {small: {depth: 2}, large: {depth: 8}}}. An
    arm with bundle: {path: model/, command: python predict.py} is for `holdout run --plan`.

    holdout plan churn plan.yaml
    """
    content, test_set = _read_plan(file), open_set(name)
    info = test_set.info
    for arm, pipeline in content["arms"].items():
        content["arms"][arm] = _with_uploaded_bundle(test_set, pipeline, local_path(file).parent)
    made = test_set.make_plan(**content).raw
    has_bundles = all(Bundle.named_in(arm) for arm in content["arms"].values())
    return Reply(made, views.plan_details(made, info, has_bundles=has_bundles))


def plans(
    name: SetName,
    plan: Annotated[str | None, argument("[PLAN]", "A plan's name.")] = None,
    entrant: Entrant = None,
) -> Reply:
    """List plans, or show one with its means and paired differences.

    holdout plans churn
    holdout plans churn depth
    """
    test_set = open_set(name)
    if plan is None:
        found = [plan.raw for plan in test_set.plans()]
        return list_reply(found, [plan_table(found) if found else "There is no plan."])
    shown = test_set.plan(plan, entrant=entrant).raw
    return Reply(shown, views.plan_details(shown, test_set.info))


def abandon(
    name: SetName,
    plan: Annotated[str, argument("PLAN", "The plan's name.")],
    reason: Reason,
    yes: Yes = False,
) -> Reply:
    """Give up a plan, for good.

    It releases no score, and only the looks of runs that were never scored come back.

    holdout abandon churn depth --reason 'out of GPU time'
    """
    confirm(f"Abandon {plan}? Its scores will never be released.", yes=yes)
    given_up = open_set(name).abandon_plan(plan, reason=reason).raw
    return Reply(given_up, views.abandoned(given_up))


def _with_uploaded_bundle(test_set: TestSet, pipeline: Json, folder: Path) -> Json:
    """Put a digest in place of a bundle's path, which starts at the plan file's folder."""
    bundle = pipeline.get(BUNDLE) if isinstance(pipeline, dict) else None
    if not (isinstance(bundle, dict) and "path" in bundle):
        return pipeline
    are_texts = all(isinstance(value, str) and value.strip() for value in bundle.values())
    if not are_texts or bundle.keys() - {"fit"} != {"path", "command"}:
        raise InvalidPipeline("An arm's bundle has a path, a command and perhaps a fit, as text.")
    source, fit = folder / local_path(bundle["path"]), bundle.get("fit", False)
    return pipeline | test_set.bundle(source, command=bundle["command"], fit=fit)


def _read_plan(file: str) -> Json:
    content = read_pipeline_file(local_path(file))
    try:
        require_plan(content, file)
    except ValueError as error:
        raise InvalidPipeline(str(error)) from None
    return content
