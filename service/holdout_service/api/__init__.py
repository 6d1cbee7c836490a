"""The JSON routes. Each takes HTTP in, makes one call, and gives HTTP out."""

from holdout_service.api import (
    amendments,
    competitions,
    history,
    parts,
    people,
    plans,
    reports,
    scores,
    sets,
    specs,
)

ROUTERS = [
    module.router
    for module in (
        sets,
        parts,
        specs,
        scores,
        plans,
        competitions,
        amendments,
        history,
        reports,
        people,
    )
]
