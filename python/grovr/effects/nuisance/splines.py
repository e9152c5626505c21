"""A sparse regression on lines, kinks, steps and their products, in the manner of MARS.

It follows smooth curves and interactions with far fewer rows than trees need.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import expit

from grovr.core.arrays import Floats, Ints
from grovr.core.ridge import working

KNOTS, MOST_FACTORS, MOST_TERMS, SWEEPS = 11, 3, 80, 12
SHORTLIST, ADDED_IN_SWEEP, FEWEST_ROWS_IN_TERM, PAIRS_IN_SWEEP = 120, 12, 6, 4
# Terms are chosen on a sample of rows, once their atoms would fill more cells than this.
MOST_ATOMS, MOST_CELLS = 3000, 30_000_000

type Singles = NDArray[np.float32]
# A product of atoms, by their positions in order. The empty product is the intercept.
type Term = tuple[int, ...]


@dataclass(frozen=True)
class Atoms:
    """Functions of one column each: the column, or its part or indicator on one side of a knot."""

    column: Ints
    knot: Floats
    side: Floats
    is_step: NDArray[np.bool_]

    @classmethod
    def of(cls, columns: Floats) -> "Atoms":
        found: list[tuple[int, float, int, bool]] = []
        binary = ((columns == columns.min(axis=0)) | (columns == columns.max(axis=0))).all(axis=0)
        knots = int(np.clip(MOST_ATOMS // (4 * max((~binary).sum(), 1)), 1, KNOTS))
        for position, values in enumerate(columns.T):
            low, high = values.min(), values.max()
            if binary[position]:
                found += [(position, (low + high) / 2, side, True) for side in (1, -1)]
                continue
            shares = (np.arange(knots) + 0.5) / knots
            inner = np.unique(np.quantile(values, shares, method="lower"))
            found.append((position, low, 1, False))
            for knot in inner[inner < high]:
                above = (knot + values[values > knot].min()) / 2
                found += [(position, above, side, True) for side in (1, -1)]
                found += [(position, knot, side, False) for side in (1, -1) if knot > low]
        return cls(*map(np.array, zip(*found, strict=True)))

    def values(self, columns: Floats, chosen: Ints | slice = slice(None)) -> Singles:
        """Atoms × rows."""
        beyond = np.ascontiguousarray(columns.T, np.float32)[self.column[chosen]]
        beyond -= self.knot[chosen, None].astype(np.float32)
        beyond *= self.side[chosen, None].astype(np.float32)
        np.maximum(beyond, 0, out=beyond)
        steps = self.is_step[chosen]
        beyond[steps] = beyond[steps] > 0
        return beyond

    def basis(self, columns: Floats, terms: list[Term]) -> Floats:
        """Terms × rows."""
        used = sorted({atom for term in terms for atom in term})
        renamed = [tuple(map(used.index, term)) for term in terms]
        return _products(self.values(columns, np.array(used, np.intp)), renamed).astype(np.float64)


def splines(
    columns: Floats,
    arm: Ints,
    target: Floats,
    weights: Floats,
    folds: Ints,
    chance: bool,
    rng: np.random.Generator,
) -> Floats:
    """Each row's prediction under each arm, from terms chosen and fitted on the other folds."""
    arms, width = int(arm.max()) + 1, columns.shape[1]
    indicators = np.eye(arms)[:, 1:]
    columns = np.column_stack([columns, indicators[arm]])
    atoms, link = Atoms.of(columns), np.empty((len(arm), arms))
    fixed = [(), *((int(np.argmax(atoms.column == width + a)),) for a in range(arms - 1))]
    weighed = np.flatnonzero(weights > 0)
    searched = np.sort(rng.permutation(weighed)[: MOST_CELLS // max(len(atoms.column), 1000)])
    values = atoms.values(columns[searched])
    for fold in range(folds.max() + 1):
        inside = folds[searched] != fold
        rows, train = searched[inside], weighed[folds[weighed] != fold]
        shown = values.compress(inside, axis=1)
        own = replace(atoms, knot=atoms.knot.copy())
        terms = _choose_terms(own, columns[rows], shown, fixed, target[rows], weights[rows], chance)
        basis, start = own.basis(columns[train], terms), np.zeros(len(train))
        coefficients = _fit(basis, target[train], weights[train], chance, start)
        held_out = columns[folds == fold]
        for code in range(arms):
            held_out[:, width:] = indicators[code]
            link[folds == fold, code] = coefficients @ own.basis(held_out, terms)
    return expit(link) if chance else link.clip(target[weighed].min(), target[weighed].max())


def _choose_terms(
    atoms: Atoms,
    columns: Floats,
    values: Singles,
    fixed: list[Term],
    target: Floats,
    weights: Floats,
    chance: bool,
) -> list[Term]:
    """Add the terms that beat the best of so many by luck, and drop those that no longer do.

    The knots of steps are moved on the way, in `atoms` and in their `values`.
    """
    terms, squares, link = list(fixed), values**2, np.zeros(len(target))
    halves = _halves(columns)
    for _ in range(SWEEPS):
        basis = _products(values, terms).astype(np.float64)
        coefficients = _fit(basis, target, weights, chance, link)
        link = coefficients @ basis
        pulls = working(link, target, weights, chance)
        if moved := _move_steps(atoms, columns, values, terms, coefficients, *pulls):
            squares[moved], basis = values[moved], _products(values, terms).astype(np.float64)
            link = _fit(basis, target, weights, chance, link) @ basis
        gradient, curvature = working(link, target, weights, chance)
        root = np.sqrt(curvature)
        # What one useless term gains on average, which unequal weights inflate.
        noise = float(gradient @ gradient / curvature.sum())
        price = 2 * np.log(len(values) * len(terms)) * noise
        if noise < 1e-12 * (weights @ target**2) / weights.sum():
            break
        seeds = _interacting(atoms, columns, *halves, gradient)
        listed = _shortlist(atoms, values, squares, terms, seeds, gradient, curvature)
        pool = _products(values, listed) * root.astype(np.float32)
        added = _forward(basis * root, pool, gradient / root, 0.7 * price)
        grown = terms + [listed[position] for position in added]
        weighted = np.vstack([basis * root, pool[added]])
        kept = _backward(weighted, link * root + gradient / root, 0.6 * price, len(fixed))
        before, terms = terms, [grown[position] for position in kept]
        if (terms == before and not moved) or len(terms) >= MOST_TERMS:
            break
    return terms


def _fit(basis: Floats, target: Floats, weights: Floats, chance: bool, link: Floats) -> Floats:
    """Least squares or logistic coefficients, starting from `link`, and barely penalised."""
    penalty = np.diag((basis**2 @ weights) / weights.sum() * (0.02 if chance else 1e-6) + 1e-12)
    for _ in range(6 if chance else 1):
        gradient, curvature = working(link, target, weights, chance)
        hessian = (basis * curvature) @ basis.T + penalty
        coefficients: Floats = np.linalg.solve(hessian, basis @ (curvature * link + gradient))
        link = (coefficients @ basis).clip(-8, 8)
    return coefficients


def _products(values: Singles, terms: list[Term]) -> Singles:
    products = np.ones((len(terms), values.shape[1]), np.float32)
    for product, term in zip(products, terms, strict=True):
        for atom in term:
            product *= values[atom]
    return products


def _halves(columns: Floats) -> tuple[Ints, Singles]:
    """The columns with fair shares on both sides of their mean, and those sides, standardised."""
    above = columns > columns.mean(axis=0)
    even = np.flatnonzero(np.abs(above.mean(axis=0) - 0.5) < 0.4)
    sides = above[:, even].astype(np.float32)
    return even, (sides - sides.mean(axis=0)) / sides.std(axis=0)


def _interacting(
    atoms: Atoms, columns: Floats, even: Ints, halves: Singles, gradient: Floats
) -> list[Term]:
    """Atoms of columns that matter only in pairs, which a search by one at a time would miss."""
    pulls = halves.T * gradient.astype(np.float32) @ halves
    gain = np.triu(pulls**2, 1).max(axis=1, initial=0)
    best, seeds = np.argsort(-gain, kind="stable")[:PAIRS_IN_SWEEP], list[Term]()
    for column in even[best[gain[best] > 2 * np.log(pulls.size + 1) * (gradient @ gradient)]]:
        own = np.flatnonzero(atoms.column == column)
        steps = own[atoms.is_step[own]]
        middle = steps[np.argsort(np.abs(atoms.knot[steps] - columns[:, column].mean()))[:1]]
        seeds += [(int(atom),) for atom in (own[0], *middle)]
    return seeds


def _move_steps(
    atoms: Atoms,
    columns: Floats,
    values: Singles,
    terms: list[Term],
    coefficients: Floats,
    gradient: Floats,
    curvature: Floats,
) -> list[int]:
    """Move each step to where it fits best, and return the atoms that moved.

    A step that is out by 2% of the rows leaves them confounded, which can cost a standard error.
    """
    price, moved = 4 * gradient @ gradient / curvature.sum(), []
    for atom in sorted({atom for term in terms for atom in term if atoms.is_step[atom]}):
        if (atoms.column == atoms.column[atom]).sum() == 2:  # An indicator has one place to step.
            continue
        holders = [place for place, term in enumerate(terms) if atom in term]
        others = [tuple(other for other in terms[place] if other != atom) for place in holders]
        height = coefficients[holders] @ _products(values, others)
        x, side = columns[:, atoms.column[atom]], atoms.side[atom]
        order = np.argsort(-side * x)
        # What each row gains by being on the step, rather than off it.
        pull = gradient + curvature * height * values[atom]
        gains = (height * (2 * pull - curvature * height))[order].cumsum()
        cuts = np.flatnonzero(np.diff(x[order]))
        cuts = cuts[(cuts >= FEWEST_ROWS_IN_TERM) & (cuts < len(x) - FEWEST_ROWS_IN_TERM)]
        now = gains[int(values[atom].sum()) - 1]
        if len(cuts) and gains[cut := cuts[gains[cuts].argmax()]] > now + price:
            atoms.knot[atom] = x[order[cut : cut + 2]].mean()
            values[atom] = side * (x - atoms.knot[atom]) > 0
            gradient = pull - curvature * height * values[atom]
            moved.append(atom)
    return moved


def _shortlist(
    atoms: Atoms,
    values: Singles,
    squares: Singles,
    terms: list[Term],
    seeds: list[Term],
    gradient: Floats,
    curvature: Floats,
) -> list[Term]:
    """Promising products of an atom with a seed, a term, or a term less one of its factors."""
    shorter = [term[:place] + term[place + 1 :] for term in terms for place in range(len(term))]
    parents = [term for term in dict.fromkeys(shorter + terms + seeds) if len(term) < MOST_FACTORS]
    products = _products(values, parents)
    mass = products**2 * curvature.astype(np.float32)
    pulled = products * gradient.astype(np.float32)
    total = mass.sum(axis=1, keepdims=True) + np.float32(1e-20)
    mean, second = mass @ values.T / total, mass @ squares.T / total
    pull = pulled @ values.T - mean * pulled.sum(axis=1, keepdims=True)
    gain = pull**2 / (total * (second - mean**2 + 1e-4 * second) + np.float32(1e-20))
    # The best atom of each kind, for each parent and column, so that near copies do not crowd in.
    starts = np.flatnonzero(np.diff(atoms.column, prepend=-1))
    leading = np.zeros(gain.shape, dtype=np.bool_)
    for kind in (atoms.is_step, ~atoms.is_step):
        leading |= gain == np.maximum.reduceat(gain * kind, starts, axis=1)[:, atoms.column]
    order = np.argsort(-(gain * leading), axis=None, kind="stable")[:SHORTLIST]
    pairs = [(parents[place // len(values)], place % len(values)) for place in order.tolist()]
    # The screen underrates atoms of a column that the parent already multiplies.
    places = {parent: place for place, parent in enumerate(parents)}
    for term in terms:
        for place, atom in enumerate(term):
            parent = term[:place] + term[place + 1 :]
            kin = np.flatnonzero(atoms.column == atoms.column[atom])
            ranked = kin[np.argsort(-gain[places[parent], kin], kind="stable")]
            pairs += [(parent, other) for other in ranked[:6].tolist()]
    listed = dict.fromkeys(tuple(sorted((*parent, atom))) for parent, atom in pairs)
    return [term for term in listed if term not in terms]


def _forward(basis: Floats, pool: Singles, residual: Floats, price: float) -> list[int]:
    """The rows of `pool` that, one after another, cut the squared error by more than `price`."""
    squares = pool**2
    size = squares.sum(axis=1, dtype=np.float64)
    supported = size**2 > FEWEST_ROWS_IN_TERM * np.einsum("ij,ij->i", squares, squares)
    gram = basis @ basis.T
    lower = np.linalg.cholesky(gram + np.diag(1e-9 * gram.diagonal() + 1e-12))
    spanned = (solve_triangular(lower, np.eye(len(lower)), lower=True) @ basis).astype(np.float32)
    rest = pool - (pool @ spanned.T) @ spanned
    left = np.einsum("ij,ij->i", rest, rest).astype(np.float64)
    pull = (rest @ residual.astype(np.float32)).astype(np.float64)
    added: list[int] = []
    directions = np.empty((0, len(pool)))
    while len(added) < ADDED_IN_SWEEP and len(pool):
        gain = np.where(supported & (left > 1e-4 * size), pull**2 / np.maximum(left, 1e-30), 0)
        if gain[best := int(gain.argmax())] <= price:
            break
        overlap = (rest @ rest[best] - directions[:, best] @ directions) / np.sqrt(left[best])
        pull -= overlap * pull[best] / np.sqrt(left[best])
        left -= overlap**2
        directions = np.vstack([directions, overlap])
        added.append(best)
    return added


def _backward(basis: Floats, target: Floats, price: float, fixed: int) -> list[int]:
    """The rows of `basis` that are left when those worth less than `price` have gone in turn."""
    gram, pull, kept = basis @ basis.T, basis @ target, list(range(len(basis)))
    gram += np.diag(1e-9 * gram.diagonal() + 1e-12)
    while len(kept) > fixed:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        worth = ((inverse @ pull[kept]) ** 2 / inverse.diagonal())[fixed:]
        if worth.min() > price:
            break
        del kept[fixed + int(worth.argmin())]
    return kept
