"""Home, a test set's own page, and its board on a wall."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from holdout.protocol.actions import Action
from holdout_service.models import Paging
from holdout_service.vault.evidence.checkpoints import board_checkpoint
from holdout_service.vault.results import board
from holdout_service.vault.results.specs import SpecsQuery, list_specs
from holdout_service.vault.sealing import sets
from holdout_service.vault.sealing.listing import SetsQuery, list_test_sets
from holdout_service.web import plots
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import HEADERS, attachment

router = page_router()

_ON_A_WALL = 40


@router.get("/", name=Action.LIST_TEST_SETS)
def home(visit: CurrentVisit) -> Response:
    query = visit.query.read(SetsQuery, **dict(visit.listing), tag=visit.query.texts("tag"))
    return visit.page("home", sets=list_test_sets(visit.caller, query), asked=query)


@router.get("/sets/{name}", name=Action.SHOW)
def test_set(visit: CurrentVisit, name: str) -> Response:
    info = sets.show(visit.caller, name)
    standings = board.leaderboard(visit.then(Action.LEADERBOARD), name, visit.paging)
    specs = list_specs(visit.then(Action.LIST_SPECS), name, SpecsQuery())
    return visit.page(
        "set",
        set=info,
        board=standings,
        specs=specs,
        dev_and_test=plots.dev_and_test(specs.items, standings.metric),
        looks=plots.looks_by_day(specs.items),
    )


@router.get("/sets/{name}/board.csv", name=Action.LEADERBOARD)
def board_file(visit: CurrentVisit, name: str) -> Response:
    content = board.leaderboard_csv(visit.caller, name)
    return Response(content, headers=attachment(f"{name}-board.csv"), media_type="text/csv")


@router.get("/sets/{name}/wall", name=Action.SHOW)
def wall(visit: CurrentVisit, name: str) -> Response:
    # Before the board, so that a score that arrives in between is not missed.
    checkpoint = board_checkpoint(visit.caller, name)
    info = sets.show(visit.caller, name)
    standings = board.leaderboard(visit.then(Action.LEADERBOARD), name, Paging(limit=_ON_A_WALL))
    return visit.page("wall", set=info, board=standings, checkpoint=checkpoint)


@router.get("/sets/{name}/wall/checkpoint", name=Action.PROVE)
def wall_checkpoint(visit: CurrentVisit, name: str) -> Response:
    return PlainTextResponse(board_checkpoint(visit.caller, name), headers=HEADERS)
