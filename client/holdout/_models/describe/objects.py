"""Finding an object's settings among its attributes."""

import dataclasses
import inspect
import sys
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from holdout._models.describe import boosters, code
from holdout._models.describe.estimators import is_estimator
from holdout._models.libraries import is_a

# They change how fast or how loudly something runs, and not what it predicts.
_IGNORED = {"n_jobs", "nthread", "pre_dispatch", "thread_count", "verbose", "verbosity"}


def parameters_of(value: Any, *, any_own: bool) -> dict[str, Any] | None:
    """Return an object's settings by name, or None if its kind is not known to have any.

    An instance of one's own class may hold what it has learned, so unless `any_own` is set, it is
    taken only if it acts as a function, a splitter or a distribution.
    """
    if isinstance(value, type) or is_a(value, "torch.nn", "Module"):
        return None
    if is_estimator(value):
        parameters = boosters.as_before_fit(value, _estimator_parameters(value))
    elif dataclasses.is_dataclass(value):
        # A field outside __init__ is derived or learned.
        parameters = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    elif is_a(value, "pydantic.main", "BaseModel"):
        parameters = dict(value)
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        parameters = value._asdict()
    elif _has_only_settings(value, any_own):
        parameters = vars(value)
    elif boosters.is_callback(value):
        parameters = boosters.callback_settings(value)
    else:
        return None
    return {name: item for name, item in parameters.items() if name not in _IGNORED}


def distribution_of(value: Any) -> dict[str, Any] | None:
    """Return a scipy.stats distribution's name and arguments, however those were passed."""
    family: Any = getattr(value, "dist", value)
    if not is_a(family, "scipy.stats", "rv_continuous", "rv_discrete"):
        return None
    if hasattr(family, "xk"):
        arguments = {"values": family.xk, "probabilities": family.pk}
    elif isinstance(vars(sys.modules["scipy.stats"]).get(family.name), type(family)):
        arguments = {"$distribution": family.name}
    else:
        return None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    positional = dict(zip(names, getattr(value, "args", ()), strict=False))
    return {"$distribution": "discrete", **arguments, **positional, **getattr(value, "kwds", {})}


def outline_of(value: Any) -> dict[str, Any]:
    """Return a network's shapes and pretrained sources, which training does not change."""
    if not is_a(value, "torch.nn", "Module"):
        return {}
    weights = value.named_parameters()
    is_lazy = sys.modules["torch"].nn.parameter.is_lazy
    shapes = [[name, None if is_lazy(weight) else list(weight.shape)] for name, weight in weights]
    sources = {getattr(part, "name_or_path", "") for part in value.modules()}
    return {
        "weights": shapes,
        "pretrained": sorted(PurePath(path).name for path in sources if path),
    }


def advice_for(value: Any) -> str:
    """Return why a value cannot be described, and what to pass instead."""
    if is_a(value, "numpy.random", "RandomState", "Generator") or is_a(value, "random", "Random"):
        return "a random generator changes as it is used. Pass an integer seed."
    if is_a(value, "torch.nn", "Module") or is_a(value, "keras", "Model"):
        return (
            "a network is not described by its attributes. Freeze a dict of its class and "
            "settings, and pass its saved weights in files=."
        )
    if hasattr(value, "__next__"):
        return "reading an iterator would use it up. Pass a list, or a file's path in files=."
    return (
        f"{code.name_of(type(value))} has no stable description. Pass its settings as a dict, "
        "or give its class a get_params() method."
    )


def _estimator_parameters(estimator: Any) -> dict[str, Any]:
    # A deep listing would repeat each nested estimator's parameters.
    takes_deep = "deep" in inspect.signature(estimator.get_params).parameters
    parameters = dict(estimator.get_params(deep=False) if takes_deep else estimator.get_params())
    if is_a(estimator, "sklearn.pipeline", "Pipeline"):
        parameters.pop("memory", None)  # Where its cache is.
    return parameters


def _has_only_settings(value: Any, any_own: bool) -> bool:
    if isinstance(value, SimpleNamespace) or is_a(value, "argparse", "Namespace"):
        return True
    if code.is_function(value) or hasattr(value, "__len__") or not hasattr(value, "__dict__"):
        return False
    is_helper = callable(value) or hasattr(value, "split") or hasattr(value, "rvs")
    if code.is_own(type(value)):
        return is_helper or any_own
    # Splitters, scorers and column selectors have no get_params(), and learn nothing.
    return is_helper and type(value).__module__.startswith("sklearn.")
