"""A small cache of compiled plans, which lives as long as their networks. It changes no answer."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from .._network import Network
from .._runtime.threads import run_aside

_PLANS_PER_NETWORK = 4  # with up to 16 MB of table each
_SLOW_WEIGHTS = 500_000  # beyond these a plan may take long enough for Ctrl-C to matter

_cache: WeakKeyDictionary[Network, dict[tuple[Any, ...], _core.Plan]] = WeakKeyDictionary()


def plan_for(net: Network, *options: Any) -> _core.Plan:
    """The plan for these arguments of `_core.Plan`."""
    key = tuple([option.tobytes() if isinstance(option, np.ndarray) else option for option in options])
    plans = _cache.get(net, {})
    if key not in plans:
        prepare = partial(_core.Plan, net._compiled, *options)
        plan = prepare() if net._n_weights < _SLOW_WEIGHTS else run_aside(prepare)
        # Replaced, never changed: threads need no lock, so a forked child cannot inherit a held one.
        newest = list(plans.items())[1 - _PLANS_PER_NETWORK :]
        plans = _cache[net] = dict([*newest, (key, plan)])
    return plans[key]
