"""Where the people in a social-media corpus live, with honest probabilities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hometown.api.areas import find_areas as find_areas
    from hometown.api.collect import collect_posts as collect_posts
    from hometown.api.count import assign_zones as assign_zones
    from hometown.api.count import count as count
    from hometown.api.count import find_places as find_places
    from hometown.api.demo import demo as demo
    from hometown.api.homes import find_homes as find_homes
    from hometown.api.models import evaluate as evaluate
    from hometown.api.models import train as train
    from hometown.api.movement import displacement as displacement
    from hometown.api.movement import flows as flows
    from hometown.api.movement import visitors as visitors
    from hometown.api.nationals import count_interactions as count_interactions
    from hometown.api.nationals import find_nationals as find_nationals
    from hometown.api.nationals import merge_labels as merge_labels
    from hometown.api.nationals import ranked_forests as ranked_forests
    from hometown.api.nationals import sample as sample
    from hometown.api.plot import plot as plot
    from hometown.api.read import describe_posts as describe_posts
    from hometown.api.read import read_posts as read_posts
    from hometown.core.errors import CollectError as CollectError
    from hometown.core.errors import HometownError as HometownError
    from hometown.core.errors import InputError as InputError
    from hometown.core.errors import MissingExtraError as MissingExtraError
    from hometown.core.errors import ModelError as ModelError
    from hometown.core.models import Model as Model
    from hometown.core.models import load_model as load_model
    from hometown.report.evaluation import Evaluation as Evaluation

__version__ = "0.4.0"

# Loaded on first use, so that importing the package is instant.
_PUBLIC = {
    "CollectError": "core.errors",
    "Evaluation": "report.evaluation",
    "HometownError": "core.errors",
    "InputError": "core.errors",
    "MissingExtraError": "core.errors",
    "Model": "core.models",
    "ModelError": "core.errors",
    "assign_zones": "api.count",
    "collect_posts": "api.collect",
    "count": "api.count",
    "count_interactions": "api.nationals",
    "demo": "api.demo",
    "describe_posts": "api.read",
    "displacement": "api.movement",
    "evaluate": "api.models",
    "find_areas": "api.areas",
    "find_homes": "api.homes",
    "find_nationals": "api.nationals",
    "find_places": "api.count",
    "flows": "api.movement",
    "load_model": "core.models",
    "merge_labels": "api.nationals",
    "plot": "api.plot",
    "ranked_forests": "api.nationals",
    "read_posts": "api.read",
    "sample": "api.nationals",
    "train": "api.models",
    "visitors": "api.movement",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'hometown' has no attribute {name!r}")
    return getattr(import_module(f"hometown.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
