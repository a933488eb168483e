"""Where the people in a social-media corpus live, with honest probabilities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hometown.areas.api import find_areas as find_areas
    from hometown.collect.api import collect_posts as collect_posts
    from hometown.collect.errors import CollectError as CollectError
    from hometown.core.errors import HometownError as HometownError
    from hometown.core.errors import InputError as InputError
    from hometown.core.errors import MissingExtraError as MissingExtraError
    from hometown.core.errors import ModelError as ModelError
    from hometown.core.evaluation import Evaluation as Evaluation
    from hometown.core.models import Model as Model
    from hometown.core.models import load_model as load_model
    from hometown.homes.api import find_homes as find_homes
    from hometown.nationals.api import count_interactions as count_interactions
    from hometown.nationals.api import find_nationals as find_nationals
    from hometown.nationals.api import merge_labels as merge_labels
    from hometown.nationals.api import sample as sample
    from hometown.nationals.search import ranked_forests as ranked_forests
    from hometown.posts.api import describe_posts as describe_posts
    from hometown.posts.api import read_posts as read_posts
    from hometown.study.api import count as count
    from hometown.study.demo import demo as demo
    from hometown.study.learning import evaluate as evaluate
    from hometown.study.learning import train as train

__version__ = "0.1.0"

# Loaded on first use, so that importing the package is instant.
_PUBLIC = {
    "CollectError": "collect.errors",
    "Evaluation": "core.evaluation",
    "HometownError": "core.errors",
    "InputError": "core.errors",
    "MissingExtraError": "core.errors",
    "Model": "core.models",
    "ModelError": "core.errors",
    "collect_posts": "collect.api",
    "count": "study.api",
    "count_interactions": "nationals.api",
    "demo": "study.demo",
    "describe_posts": "posts.api",
    "evaluate": "study.learning",
    "find_areas": "areas.api",
    "find_homes": "homes.api",
    "find_nationals": "nationals.api",
    "load_model": "core.models",
    "merge_labels": "nationals.api",
    "ranked_forests": "nationals.search",
    "read_posts": "posts.api",
    "sample": "nationals.api",
    "train": "study.learning",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'hometown' has no attribute {name!r}")
    return getattr(import_module(f"hometown.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_PUBLIC)
