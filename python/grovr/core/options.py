"""Settings that are declared once: as keywords, TOML keys, flags and their help."""

import difflib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from inspect import signature
from typing import Annotated, Any, NamedTuple, Protocol, Self

import msgspec
from msgspec import Meta, inspect

from grovr.core.errors import InputError
from grovr.core.files import Json, plain

type Names = Sequence[str]
type Number = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
type Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
type Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
type Share = Annotated[float, Meta(ge=0, le=1)]
type Chance = Annotated[float, Meta(gt=0, lt=1)]
type Count = Annotated[int, Meta(ge=1)]

EQUAL = "equal"  # As a propensity: the same chance of every level.

_NOUNS = {
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.StrType: "a name",
    inspect.BoolType: "True or False",
    inspect.ListType: "a list of names, in order",
    inspect.DictType: "a mapping by name",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class Help(NamedTuple):
    """What an option means, and what stands for its value in the shell."""

    text: str
    metavar: str | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    """A dataclass whose values msgspec checks against their annotations."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value = _checked(option.name, getattr(self, option.name), option.type)
            object.__setattr__(self, option.name, value)

    def to_dict(self) -> Json:
        content: Json = plain({option.name: getattr(self, option.name) for option in fields(self)})
        return content

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        """Refuses unknown and missing options by name."""
        known = {option.name: option for option in fields(cls)}
        for key in given:
            if key not in known:
                nearest = difflib.get_close_matches(key, known, n=1)
                hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Use: {', '.join(known)}."
                raise InputError(f"'{key}' is not an option. {hint}")
        needed = [name for name, o in known.items() if o.default is o.default_factory is MISSING]
        if absent := [f"{name}=" for name in needed if name not in given]:
            raise InputError(f"Give {' and '.join(absent)}.")
        return cls(**given)


class Keyworded[**Keywords, Answer](Protocol):
    def __call__(self, data: Any, *_: Keywords.args, **options: Keywords.kwargs) -> Answer: ...


def keywords_of[**Keywords, Answer](
    options: Callable[Keywords, object],
) -> Callable[[Callable[..., Answer]], Keyworded[Keywords, Answer]]:
    """Show editors and type checkers a class's fields as the keywords of `function(data, **_)`."""

    def decorate(function: Any) -> Any:
        own = signature(function)
        keywords = signature(options).parameters.values()
        function.__signature__ = own.replace(parameters=[own.parameters["data"], *keywords])
        function.__doc__ = options.__doc__
        return function

    return decorate


def columns_in(given: object) -> list[str]:
    """The columns in an option that takes a number or a column, alone or under names."""
    parts = given.values() if isinstance(given, Mapping) else [given]
    return [part for part in parts if isinstance(part, str)]


def kinds_of(annotation: Any) -> Sequence[inspect.Type]:
    """The kinds of value that an option takes, other than None."""
    kind = inspect.type_info(annotation)
    return [k for k in getattr(kind, "types", [kind]) if not isinstance(k, inspect.NoneType)]


def _checked(name: str, given: Any, annotation: Any) -> Any:
    kinds = kinds_of(annotation)
    if isinstance(kinds[0], inspect.AnyType | inspect.CustomType):
        return given
    try:
        if len(kinds) > 1 or not isinstance(kinds[0], inspect.ListType):
            return msgspec.convert(_builtin(given), annotation)
        if isinstance(given, set | frozenset):
            raise TypeError
        several = given if hasattr(given, "__iter__") and not isinstance(given, str) else [given]
        return tuple(dict.fromkeys(str(item) for item in several if item is not None))
    except (msgspec.ValidationError, TypeError):
        wanted = ", or ".join(map(_describe, kinds))
        raise InputError(f"{name} must be {wanted}; got {given!r:.80}.") from None


def _builtin(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _builtin(item) for key, item in value.items()}
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _describe(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.LiteralType):
        return " or ".join(map(repr, kind.values))
    limits = ((words, getattr(kind, bound, None)) for bound, words in _BOUNDS.items())
    span = [f"{w} {x:,.10g}" for w, x in limits if x is not None and abs(x) < sys.float_info.max]
    return " and ".join(span) + f" ({_NOUNS[type(kind)]})" if span else _NOUNS[type(kind)]
