"""The candidates that are searched, and those set aside with the reason why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.seeds import generator
from grovr.data.encoding import Column
from grovr.modifiers.shapes import clip_tails, curve, saturate
from grovr.modifiers.tables import Columns
from grovr.modifiers.trial import Matrix, membership

# A column with this share of zeros is read as inactive there, and active elsewhere.
INACTIVE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Block:
    """Columns as given, and as tested: less their median, at most 1 in size, 0 where missing."""

    given: Columns
    matrix: Matrix

    def take(self, columns: Ints) -> "Block":
        if len(columns) == self.matrix.shape[1]:
            return self
        return Block(self.given.take(columns), self.matrix[:, columns])


class Pool:
    """The usable candidates, numbered 0, 1, …

    A candidate is active where it differs from its median. One that is active in fewer than
    `min_active` rows, sites or clusters is set aside, as is one that repeats an earlier one up to
    scale and shift.

    With `atoms`, a column that is zero in most rows is tested on an S-shaped scale. With `curved`,
    heavy tails are clipped, and the effect may bend along a selected candidate.
    """

    def __init__(
        self,
        parts: list[Columns],
        clusters: Ints | None,
        min_active: int,
        *,
        atoms: bool,
        curved: bool,
    ) -> None:
        self.atoms, self.curved = atoms, curved
        blocks = [block for part in parts for block in _blocks(part)]
        if not blocks:
            raise InputError("There are no candidates: Z has no columns.")
        labels = np.concatenate([block.given.labels for block in blocks])
        sources = np.concatenate([block.given.sources for block in blocks])
        if len(set(labels)) < len(labels):
            raise InputError(
                f"More than one candidate is named {labels[pd.Index(labels).duplicated()][0]!r}. "
                "Rename them, or name a matrix's columns with Candidates(matrix, names=...)."
            )
        people, active = np.hstack([_activity(block, clusters) for block in blocks])
        # A level of a few people, such as a job title, can name one of them.
        few = (people < FEWEST_PUBLISHED) & (labels != sources)
        self.unnameable = dict(zip(labels[few], sources[few], strict=True))
        prints = np.concatenate([_fingerprints(block.matrix) for block in blocks])
        usable = np.flatnonzero(active >= min_active)
        original = np.arange(len(labels))
        original[usable] = usable[_first_alike(prints[usable])]
        repeats = original != np.arange(len(labels))
        kept = (active >= min_active) & ~repeats
        if not kept.any():
            raise InputError(
                f"None of the {len(labels):,} candidates varies in at least {min_active} rows, "
                "sites or clusters. Add candidates, or lower min_active."
            )
        reasons = np.select([repeats, active == 0], ["duplicate", "constant"], "rare")
        self.set_aside = pd.DataFrame(
            {
                "source": sources[~kept],
                "reason": reasons[~kept],
                "duplicate_of": np.where(repeats, labels[original], None)[~kept],  # type: ignore[call-overload]
            },
            index=pd.Index(labels[~kept], name="candidate", tupleize_cols=False),
        )
        self.labels, self.sources, self.active = labels[kept], sources[kept], active[kept]
        self._order = prints[kept, 0]
        keeps = np.split(kept, np.cumsum([block.matrix.shape[1] for block in blocks])[:-1])
        self.blocks = [
            block.take(np.flatnonzero(keep))
            for block, keep in zip(blocks, keeps, strict=True)
            if keep.any()
        ]
        for block in self.blocks:
            if atoms:
                saturate(block.matrix, block.given.values)
            if curved and isinstance(block.matrix, np.ndarray):
                clip_tails(block.matrix)
        self._starts = np.cumsum([0, *(block.matrix.shape[1] for block in self.blocks)])

        self._conditioning: dict[int, list[Floats]] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def _locate(self, candidate: int) -> tuple[Block, int]:
        position = int(np.searchsorted(self._starts, candidate, side="right")) - 1
        return self.blocks[position], candidate - self._starts[position]

    def kind(self, candidate: int) -> Column | None:
        return self._locate(candidate)[0].given.kind

    def column(self, candidate: int, *, as_given: bool = False) -> Floats:
        block, j = self._locate(candidate)
        matrix = block.given.values if as_given else block.matrix
        if isinstance(matrix, np.ndarray):
            return np.ascontiguousarray(matrix[:, j])
        stored = slice(matrix.indptr[j], matrix.indptr[j + 1])
        column = np.zeros(matrix.shape[0])
        column[matrix.indices[stored]] = matrix.data[stored]
        return column

    def is_atom(self, candidate: int) -> bool:
        """Mostly zero, with sizes that vary: a noisy measure of whether something is present."""
        sizes = np.nan_to_num(self.column(candidate, as_given=True))
        mostly_zero = np.count_nonzero(sizes) < len(sizes) / 2
        return bool(self.atoms and mostly_zero and np.ptp(sizes[sizes != 0]) > 0)

    def conditioning(self, candidate: int) -> list[Floats]:
        """What to hold fixed for a selected candidate: its value, and where it is missing or on."""
        if candidate not in self._conditioning:
            self._conditioning[candidate] = self._held_fixed(candidate)
        return self._conditioning[candidate]

    def _held_fixed(self, candidate: int) -> list[Floats]:
        values, tested = self.column(candidate, as_given=True), self.column(candidate)
        zeros, missing, active = np.mean(values == 0), np.isnan(values), np.abs(values) > 0
        saturated = self.atoms and zeros > 0.5
        # An effect may follow the value itself, of which the tested column is a bounded form.
        whole = np.nan_to_num(values - (0 if saturated else np.nanmedian(values)))
        whole /= np.abs(whole).max()
        columns = [whole]
        if missing.any():
            columns.append(missing * 1.0)
        # An atom's size is noisy, so its value alone leaves signal for its proxies to pick up.
        if self.atoms and zeros >= INACTIVE_SHARE and np.ptp(values[active]) > 0:
            columns.append(active.astype(np.float64))
        if self.curved and (bent := curve(whole, self.active[candidate])):
            columns += [tested, *bent]
        elif self.curved and not saturated:
            columns.append(tested)
        return _independent(columns)

    def sample(self, size: int) -> Ints:
        """Candidates spread from the least to the most active, whatever their order or scale."""
        order = np.lexsort([self._order, self.active])
        ranks = np.linspace(0, len(self) - 1, min(size, len(self))).round().astype(int)
        return np.asarray(order[ranks])


def _independent(columns: list[Floats]) -> list[Floats]:
    """Less those that add nothing to a constant and the earlier ones."""
    kept: list[Floats] = []
    basis: list[Floats] = []
    for column in columns:
        rest = centred = column - column.mean()
        for direction in basis:
            rest = rest - direction * (direction @ rest)
        if rest @ rest > 1e-8 * (centred @ centred):
            kept.append(column)
            basis.append(rest / np.linalg.norm(rest))
    return kept


def _blocks(part: Columns) -> Iterator[Block]:
    """The part's columns ready for testing, then indicators of where they are missing."""
    pieces = [part]
    if sparse.issparse(part.values) or np.count_nonzero(part.values) < part.values.size / 20:
        values = sparse.csc_array(part.values, dtype=np.float64, copy=True)
        values.sum_duplicates()
        values.eliminate_zeros()
        # A column that is half full is no larger dense, and needs centring.
        full = np.diff(values.indptr) >= values.shape[0] / 2
        part = replace(part, values=values)
        heavy = part.take(np.flatnonzero(full))
        pieces = [replace(heavy, values=heavy.values.toarray()), part.take(np.flatnonzero(~full))]  # type: ignore[union-attr]
    for piece in (piece for piece in pieces if len(piece.labels)):
        standardise = _standardise_sparse if sparse.issparse(piece.values) else _standardise_dense
        matrix, sizes, gaps = standardise(piece.values)
        if not np.isfinite(sizes).all():
            raise InputError(
                f"Candidate {piece.labels[~np.isfinite(sizes)][0]!r} has an infinite value. "
                "Correct it, or make it missing."
            )
        yield Block(piece, matrix)
        if len(gaps):
            holed = piece.take(gaps)
            labels = np.array([f"{label} is missing" for label in holed.labels], dtype=object)
            missing = sparse.csc_array(holed.values != holed.values)
            yield from _blocks(replace(holed, values=missing, labels=labels, kind=None))


def _standardise_dense(values: Floats) -> tuple[Floats, Floats, Ints]:
    """The block's matrix, each column's size, and the columns with missing values."""
    # For a complete column the centre changes no test, so a median of some rows will do.
    centres = np.median(values[np.linspace(0, len(values) - 1, 101).astype(int)], axis=0)
    gaps = np.flatnonzero(np.isnan(values.min(axis=0)))
    centres[gaps] = pd.DataFrame(values[:, gaps]).median().to_numpy()
    matrix = values - np.nan_to_num(centres, posinf=0, neginf=0)
    matrix[:, gaps] = np.where(np.isnan(values[:, gaps]), 0, matrix[:, gaps])
    sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    matrix /= np.where((sizes > 0) & np.isfinite(sizes), sizes, 1)
    return matrix, sizes, gaps


def _standardise_sparse(values: sparse.csc_array) -> tuple[sparse.csc_array, Floats, Ints]:
    counts, missing = np.diff(values.indptr), np.isnan(values.data)
    data = np.where(missing, 0, values.data)
    sizes = np.maximum.reduceat(np.append(np.abs(data), 0), values.indptr[:-1]) * (counts > 0)
    data /= np.repeat(np.where((sizes > 0) & np.isfinite(sizes), sizes, 1), counts)
    gaps = np.unique(np.searchsorted(values.indptr, np.flatnonzero(missing), side="right") - 1)
    return sparse.csc_array((data, values.indices, values.indptr), values.shape), sizes, gaps


def _activity(block: Block, clusters: Ints | None) -> Ints:
    """In how many rows each column is active, and the fewest of its rows, sites and clusters."""
    active = block.matrix != 0
    counts = [active.sum(axis=0)]
    for groups in (block.given.sites, clusters):
        if groups is not None:
            members = membership(groups, np.ones(len(groups), bool))
            counts.append((members.T @ active).sum(axis=0))
    return np.array([counts[0], np.min(counts, axis=0)])


def _fingerprints(matrix: Matrix) -> Floats:
    """The direction of each column's products with centred noise: blind to scale and shift."""
    probes = generator(0, "fingerprints").standard_normal((matrix.shape[0], 5))
    products = ((probes - probes.mean(axis=0)).T @ matrix).T
    lengths = np.copysign(np.linalg.norm(products, axis=1), products[:, 0])
    return np.asarray(products / np.where(lengths == 0, 1, lengths)[:, None])


def _first_alike(prints: Floats) -> Ints:
    """For each fingerprint, the first that equals it to single precision."""
    order = np.argsort(prints[:, 0])
    starts = np.abs(np.diff(prints[order], axis=0, prepend=np.inf)).max(axis=1) > 1e-6
    first = np.empty(len(order), int)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(starts))[np.cumsum(starts) - 1]
    return first
