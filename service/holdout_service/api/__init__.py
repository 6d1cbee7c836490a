"""The JSON routes. Each takes HTTP in, makes one call, and gives HTTP out."""

from holdout_service.api import (
    amendments,
    competitions,
    gates,
    history,
    jobs,
    notices,
    people,
    plans,
    scores,
    sets,
    specs,
    splits,
    uploads,
)

_MODULES = (
    *(sets, splits, specs, scores, jobs, plans, competitions, amendments),
    *(gates, history, notices, people, uploads),
)
ROUTERS = [module.router for module in _MODULES]
