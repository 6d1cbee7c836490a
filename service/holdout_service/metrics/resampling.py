"""A seeded bootstrap over units, for a metric that has no influence values."""

from collections.abc import Callable

import numpy as np

from holdout_service.metrics.arrays import Floats
from holdout_service.metrics.sample import Resampled, Sample

_SEED = 0


def bootstrap(sample: Sample, statistic: Callable[[Floats], float], draws: int = 500) -> Resampled:
    """Return `statistic` of the rows' weights, and of their weights in each resample.

    A resample draws whole groups, or rows where there are none. One on which the statistic is
    not defined, such as one without an event, may give NaN, and is left out.
    """
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    groups = sample.truth.groups
    units = np.arange(len(sample)) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = int(units.max()) + 1
    # numpy promises the raw stream across its versions, but not what `Generator` makes of it.
    bits = np.random.PCG64(_SEED)
    replicates = np.empty(draws)
    for draw in range(draws):
        drawn = (bits.random_raw(count) % np.uint64(count)).astype(np.intp)
        replicates[draw] = statistic(weights * np.bincount(drawn, minlength=count)[units])
    return Resampled(statistic(weights), replicates)
