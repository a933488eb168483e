"""The methods' names."""

from hometown.core.errors import InputError

DEFAULT = "default"
SEARCH = "forest-search"
METHODS = (DEFAULT, SEARCH)
# Only for `evaluate`: the default method as it is without labels.
BUNDLED = "bundled"

# The paper's seed, which gives its split.
SEED = 123


def check_method(method: str, methods: tuple[str, ...]) -> None:
    """Refuse a method that is not among those on offer."""
    if method not in methods:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(methods)}.")
