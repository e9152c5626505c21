"""A study's observations as sparse candidates: atoms, texts' words, and tiles' spectral indices."""

from dataclasses import dataclass, replace

import pandas as pd
from scipy import sparse

from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.represent.codes import active_atoms, atom_name
from grovr.represent.extra import encoding_device
from grovr.represent.ladder import AnyDictionary
from grovr.represent.observations import Observations
from grovr.represent.sites import Sites
from grovr.represent.source import Source, Steps
from grovr.represent.spectral import NEEDED, VALID_SHARE, spectral_indices
from grovr.represent.terms import column_of, common_terms, naming_words
from grovr.represent.tiles import Tiles
from grovr.study.offered import Offered

TITLE_WORDS = 3


@dataclass(frozen=True)
class Represented:
    """`observations` has one entry for every site, in order. `words` has one for every atom."""

    offered: Offered
    words: dict[str, list[str]]
    observations: Observations | None
    dictionary: AnyDictionary
    summary: Json


def atom_title(name: str, meaning: str) -> str:
    return f"score on {name} ({meaning})" if meaning else f"score on {name}"


def represent_sites(
    sites: Sites, source: Source, steps: Steps, *, words: bool, search: Json, seed: int
) -> Represented:
    """Nothing here sees a treatment or an outcome, so the rows that judge a rule may take part."""
    own, indices = source.of_sites(sites), pd.DataFrame(index=range(len(sites)))
    if isinstance(own, Tiles) and set(NEEDED) <= set(own.band_names):
        indices = spectral_indices(own).drop(columns=VALID_SHARE)
    elif own is not None and source.model is None:
        own.check()
    vocabulary, present = common_terms(list(own.read()) if own and source.is_text else [])
    terms = {column_of(term): f'mentions "{term}"' for term in vocabulary if words}
    fixed = [sparse.csr_array(indices.to_numpy()), *[present] * bool(terms)]
    pool, vectors = source.embedded(sites, steps)
    device = None if source.dictionary and not source.device else encoding_device(source.device)

    def offer(dictionary: AnyDictionary) -> Offered:
        codes = dictionary.encode(vectors, device=device)
        active = active_atoms(codes, min_active=search["min_active"])
        values = sparse.hstack([*fixed, codes[:, active]], "csr")
        names = [*map(str, indices), *terms, *map(atom_name, active)]
        return Offered(values, names, sites.of_row, search=search)

    dictionaries = source.dictionaries(pool, seed, steps)
    offered = offer(dictionary := next(dictionaries))
    first = indices.shape[1] + len(terms)
    if not (atoms := offered.names[first:]):
        raise InputError(
            f"No atom is active in {search['min_active']} of the {len(sites):,} observations. "
            "Train fewer atoms, or raise k."
        )
    named: dict[str, list[str]] = {name: [] for name in atoms}
    if vocabulary:
        telling = naming_words(offered.values[:, first:], present, vocabulary)
        named = dict(zip(atoms, telling, strict=True))
    titles = {name: atom_title(name, ", ".join(said[:TITLE_WORDS])) for name, said in named.items()}
    offered = replace(offered, titles=terms | titles, rivals=[*map(offer, dictionaries)])
    summary = {
        "kind": own and own.kind,
        "observations": len(sites),
        "key": sites.key,
        "model": source.model_name,
        "dictionary": dictionary.to_dict() | {"origin": source.origin},
        "fit": dictionary.evaluate(vectors, device=device).to_dict(),
        "min_active": search["min_active"],
        "seeds": len(offered.rivals),
        "candidates": {"atoms": len(atoms), "words": len(terms), "indices": indices.shape[1]},
    }
    return Represented(offered, named, own, dictionary, summary)
