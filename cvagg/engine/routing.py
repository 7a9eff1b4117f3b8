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


def route(owner: str, params: dict[str, Any], groups: Any, estimator: Any, **others: Any) -> Routed:
    """Route by request if routing is on. `others` may hold a `splitter` and a `scorer`."""
    if not routing_enabled():
        return Routed({"groups": groups}, params, {})
    methods = {"splitter": "split", "estimator": "fit", "scorer": "score"}
    consumers = {"estimator": estimator, **others}
    router = MetadataRouter(owner=owner)
    for role, method in methods.items():
        if role in consumers:
            mapping = MethodMapping().add(caller="fit", callee=method)
            router.add(method_mapping=mapping, **{role: consumers[role]})
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        # The router speaks of a method `fit`, which a function does not have.
        error.args = (str(error).replace(f"{owner}.fit", owner),)
        raise
    return Routed(
        *(dict(routed[role][m]) if role in consumers else {} for role, m in methods.items())
    )
