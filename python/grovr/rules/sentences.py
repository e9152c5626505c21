"""A whole rule in words: who gets each arm, and by what lottery."""

from collections.abc import Container, Sequence

from grovr.data.encoding import Feature
from grovr.rules.nodes import Leaf, Node, Path, leaves_of
from grovr.rules.wording import describe_path, describe_people

NO_ONE = "no one"


def format_chance(chance: float) -> str:
    """A percentage with the digits that keep it from reading as 0% or 100%."""
    spellings = (f"{100 * chance:.{places}f}" for places in range(1, 16))
    text = next((text for text in spellings if 0 < float(text) < 100), f"{100 * chance:.0f}")
    return text.removesuffix(".0") + "%"


def describe_leaf(leaf: Leaf, names: Sequence[object]) -> str:
    """What a leaf's rows get."""
    action, otherwise = names[leaf.action], names[leaf.otherwise]
    if leaf.is_lottery:
        return f"{action} by lottery ({format_chance(leaf.chance)}), else {otherwise}"
    if leaf.chance == 0 and leaf.action != leaf.otherwise:
        return f"{otherwise}, or {action} if places are left"
    return str(action)


def _claims(root: Node, arm: int, arms: int, but: Container[Path] = ()) -> dict[float, list[Path]]:
    """The ways to an arm, by the chance of it: the surest first, and then by priority."""
    claims: dict[float, list[Path]] = {}
    for leaf, path in sorted(leaves_of(root), key=lambda pair: pair[0].priority):
        if path not in but and (chance := float(leaf.chances(arms)[arm])):
            claims.setdefault(chance, []).append(path)
    if len(claims) == 1 and len(next(iter(claims.values()))) == len(list(leaves_of(root))):
        return {chance: [()] for chance in claims}
    return dict(sorted(claims.items(), key=lambda pair: -pair[0]))


def describe_arm(root: Node, arm: int, arms: int, features: Sequence[Feature]) -> str:
    """The conditions under which a row gets an arm."""
    conditions = [
        describe_path(path, features) + f" ({format_chance(chance)}, by lottery)" * (chance < 1)
        for chance, paths in _claims(root, arm, arms).items()
        for path in paths
    ]
    return "; or ".join(conditions) or NO_ONE


def _whom(paths: list[Path], chance: float, features: Sequence[Feature]) -> str:
    if chance < 1 and paths == [()]:
        return f"{format_chance(chance)} of people, chosen by lottery"
    who = "; and ".join(describe_people(path, features) for path in paths)
    return who + f", by lottery with a chance of {format_chance(chance)}" * (chance < 1)


def instruct(
    root: Node, names: Sequence[str], control: int | None, features: Sequence[Feature]
) -> str:
    """A sentence for each treatment and each chance of it."""
    # One draw decides between two treatments, so they share a sentence.
    between = {
        path: leaf
        for leaf, path in leaves_of(root)
        if leaf.is_lottery and control not in (None, leaf.action, leaf.otherwise)
    }
    said = []
    for arm, name in enumerate(names):
        verb = "Treat" if len(names) == 2 and control is not None else f"Give {name} to"
        claims = _claims(root, arm, len(names), between) if arm != control else {}
        said += [f"{verb} {_whom(paths, chance, features)}." for chance, paths in claims.items()]
    said += [
        f"Give {names[leaf.action]} to {_whom([path], leaf.chance, features)}, and "
        f"{names[leaf.otherwise]} to the rest of them."
        for path, leaf in between.items()
    ]
    if control is None or len(names) == 2:
        return " ".join(said) or "Treat no one."
    if _claims(root, control, len(names)):
        said.append(f"Give {names[control]} to everyone{' else' * bool(said)}.")
    return " ".join(said)
