"""Find regimes in live data with a sequentially ordered hidden Markov model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sohmm.filters.errors import InputError as InputError
    from sohmm.filters.errors import NotEnoughDataError as NotEnoughDataError
    from sohmm.filters.estimator import RegimeEstimator as RegimeEstimator
    from sohmm.filters.online import OnlineHMM as OnlineHMM
    from sohmm.filters.portable.foreign import from_hmmlearn as from_hmmlearn
    from sohmm.filters.tools.alignment import align as align
    from sohmm.filters.tools.fitting import fit as fit
    from sohmm.filters.tools.ordering import canonical as canonical
    from sohmm.filters.tools.ordering import permute as permute
    from sohmm.filters.tools.scoring import score as score
    from sohmm.filters.tools.simulate import exact_filter as exact_filter
    from sohmm.filters.tools.simulate import simulate as simulate

# Loaded on first use, so that `sohmm --help` does not wait for numba.
_MODULES = {
    "InputError": "errors",
    "NotEnoughDataError": "errors",
    "OnlineHMM": "online",
    "RegimeEstimator": "estimator",
    "align": "tools.alignment",
    "canonical": "tools.ordering",
    "exact_filter": "tools.simulate",
    "fit": "tools.fitting",
    "from_hmmlearn": "portable.foreign",
    "permute": "tools.ordering",
    "score": "tools.scoring",
    "simulate": "tools.simulate",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sohmm' has no attribute {name!r}")
    return getattr(import_module(f"sohmm.filters.{_MODULES[name]}"), name)
