"""The words and phrases of texts, as candidates and as names for atoms."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from grovr.core.limits import FEWEST_PUBLISHED
from grovr.represent.names import WORD

MOST_TERMS, NAMING_WORDS, SETS_APART = 5000, 8, 4.0
# English words that say nothing of a subject. In other languages their low weight has to do.
_FILLERS = """
a about above after again all also am an and any are as at be because been before being below
between both but by can could did do does doing down during each few for from further had has have
having he her here hers him his how i i'd i'll i'm i've if in into is it its just may me might more
most much must my of off on once one only or other our ours out over own said same says shall she
should so some such than that the their theirs them then there these they they're this those through
to too under until up upon us very was we we're were what when where which while who whom why will
with would you you're your yours
"""
FILLERS = frozenset(_FILLERS.split())
# They mean something only in a phrase.
DENIALS = frozenset({"no", "not", "nor", "never", "don't", "doesn't", "didn't", "can't", "cannot"})
_MARKS = re.escape(string.punctuation) + "\xa1-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f"
_LETTERS = rf"[^\s\d\x00-\x1f\ud800-\udfff{_MARKS}]+"
_TOKEN = re.compile(rf"({_LETTERS}(?:'{_LETTERS})?)|[^\s-]")
# Thai, Japanese and Chinese put no spaces between words, so pairs of characters stand in.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{3,}")


def _tokens(text: str) -> list[str]:
    """In order and in lower case, with "" wherever a phrase cannot continue."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    text = _UNSPACED.sub(lambda run: f".{'.'.join(map(''.join, pairwise(run[0])))}.", text)
    words = (word.removesuffix("'s") for word in _TOKEN.findall(text))
    return ["" if word in FILLERS or len(word) < 2 else word for word in words]


def words_of(text: str) -> Iterator[str]:
    return (word for word in _tokens(text) if word and word not in DENIALS)


def terms_of(text: str) -> set[str]:
    """Its words, and its phrases of two words."""
    tokens = _tokens(text)
    phrases = {f"{one} {other}" for one, other in pairwise(tokens) if one and other}
    return phrases | set(tokens) - DENIALS - {""}


def commonest(texts: Iterable[Iterable[str]], fewest: int, most: int) -> list[str]:
    counts = Counter(term for terms in texts for term in set(terms))
    common = sorted((-count, term) for term, count in counts.items() if count >= fewest)
    return [term for _, term in common[:most]]


def count_terms(texts: Iterable[Iterable[str]], vocabulary: Sequence[str]) -> sparse.csr_array:
    place = {term: column for column, term in enumerate(vocabulary)}
    rows = [[place[term] for term in terms if term in place] for terms in texts]
    columns = np.fromiter((column for row in rows for column in row), np.int64)
    stored = np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, rows)])
    counts = sparse.csr_array(stored, shape=(len(rows), len(vocabulary)))
    counts.sum_duplicates()
    return counts


def common_terms(texts: Sequence[str]) -> tuple[list[str], sparse.csr_array]:
    """The terms that are common enough to be published, and which texts have each."""
    vocabulary = commonest(map(terms_of, texts), FEWEST_PUBLISHED, MOST_TERMS)
    return vocabulary, count_terms(map(terms_of, texts), vocabulary)


def column_of(term: str) -> str:
    return WORD + term.replace(" ", "_")


def term_of(column: str) -> str:
    return column.removeprefix(WORD).replace("_", " ")


def naming_words(
    codes: sparse.csr_array, present: sparse.csr_array, vocabulary: Sequence[str]
) -> Iterator[list[str]]:
    """For each atom, the terms that correlate most with it, beyond chance and without repeats."""
    rows, shares = codes.shape[0], present.mean(axis=0)
    spreads, by_atom = np.sqrt(shares * (1 - shares)).clip(1e-9), codes.T.tocsr()
    for atom in (by_atom[[number]] for number in range(codes.shape[1])):
        mean, square = atom.sum() / rows, np.square(atom.data).sum() / rows
        covariances = (atom @ present).toarray()[0] / rows - mean * shares
        strengths = covariances / spreads * np.sqrt(rows / max(square - mean**2, 1e-12))
        chosen: list[str] = []
        for place in np.argsort(-strengths, kind="stable")[: 4 * NAMING_WORDS]:
            said = {word.removesuffix("s") for term in chosen for word in term.split()}
            own = {word.removesuffix("s") for word in vocabulary[place].split()}
            if strengths[place] >= SETS_APART and not said & own:
                chosen.append(vocabulary[place])
        yield chosen[:NAMING_WORDS]
