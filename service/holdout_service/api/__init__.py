"""The JSON routes. Each takes HTTP in, makes one call, and gives HTTP out."""

from holdout_service.api import competitions, history, people, scores, sets, specs

ROUTERS = [module.router for module in (sets, specs, scores, competitions, history, people)]
