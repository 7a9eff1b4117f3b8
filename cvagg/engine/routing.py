"""Send `params` to the splitter, the estimator and the scorers, as scikit-learn does."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing


class Routed(NamedTuple):
    """Keyword arguments for `split`, for `fit` and for the scorer."""

    split: dict[str, Any]
    fit: dict[str, Any]
    score: dict[str, Any]


def routing_enabled() -> bool:
    """Whether scikit-learn's metadata routing is switched on."""
    return bool(get_config()["enable_metadata_routing"])


def route(
    params: dict[str, Any], groups: Any, splitter: Any, estimator: Any, scorer: Any
) -> Routed:
    """Route the arguments of `cross_validate`: by request, if routing is on."""
    if not routing_enabled():
        return Routed({"groups": groups}, params, {})
    consumers = {
        "split": {"splitter": splitter},
        "fit": {"estimator": estimator},
        "score": {"scorer": scorer},
    }
    router = MetadataRouter(owner="cross_validate")
    for method, consumer in consumers.items():
        router.add(method_mapping=MethodMapping().add(caller="fit", callee=method), **consumer)
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        # The router speaks of a method `fit`, which a function does not have.
        error.args = (str(error).replace("cross_validate.fit", "cross_validate"),)
        raise
    return Routed(routed.splitter.split, routed.estimator.fit, routed.scorer.score)
