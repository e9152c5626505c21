"""Uganda's Youth Opportunities Program: the modifiers of Cadei et al. (2026), and the whole chain.

    python examples/uganda_yop.py DATA_FOLDER [--out uganda-study]

The folder holds these files, joined on the site id `geokey`. The last two are only for --out.

    uganda_yop.csv                  people: obsW, skilled_any_derived, X2, X4, X6, lang, and the
                                    site means ndvi, ndwi, mndwi, ndbi, evi and bsi
    uganda_yop_paper_atoms.csv      the authors' three selected atoms: atom_339, atom_533, atom_820
    uganda_yop_site_embeddings.csv  a row for each site: clip1 … clip512
    uganda_yop_tiles.npz            `tiles` (sites, 35, 35, 3) as uint8, and `geokey`

The trial is by Blattman, Fiala and Martinez (2014, 2020). People and tiles are distributed in the
R package causalimages and the embeddings in fastrerandomize (Jerzak, Johansson and Daoud 2023).
Language groups, spectral means and atoms are from the authors' repository, riccardocadei/NEXIS.
`skilled_any_derived` is whether obsY is above its least value.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import grovr
from grovr import represent

OUTCOME = "skilled_any_derived"
COVARIATES = ["X2", "X4", "X6", "lang", "ndvi", "ndwi", "mndwi", "ndbi", "evi", "bsi"]
# The effect inside and outside each subgroup, and the authors' verdict.
PUBLISHED = {
    "lang=Karamojong": (-0.030, 0.372, "certified"),
    "lang=Pallisa": (0.674, 0.288, "certified"),
    "lang=Lugbara": (0.092, 0.347, "candidate"),
    "atom_533": (0.214, 0.373, "certified"),
    "atom_339": (0.089, 0.330, "candidate"),
}
# The atoms were picked on these outcomes, so the level must allow for all that the authors tried.
AUTHORS_CANDIDATES = 170
DIFFERENCES = """\
The chain's atoms are not the authors', and cannot be compared with theirs. The embeddings are
CLIP-RSICD's, of colour pictures, and not Prithvi-EO's, of six Landsat bands. The dictionary is
small, and is trained on the trial's own sites and not on a national grid. There is no id for
the groups that were randomised, so sites stand in as clusters. As in the paper, treatment is
receipt of the grant, which was not itself randomised."""


def published_subgroups(people, atoms):
    """The authors' subgroups, and what NEXIS makes of them with their test and with grovr's."""
    Z = people[COVARIATES].join(people[["geokey"]].join(atoms, on="geokey")[atoms.columns])
    trial = Z, people[OUTCOME], people["obsW"]
    # The published figures take people as independent, although groups were treated whole.
    designs = {
        "Their test": {"test": "linear", "assume_randomised": True},
        "grovr's, by site": {"clusters": people["geokey"]},
    }
    alpha = 0.05 * grovr.nexis(*trial, **designs["Their test"]).tested / AUTHORS_CANDIDATES
    found = {name: grovr.nexis(*trial, alpha=alpha, **design) for name, design in designs.items()}
    rows = {}
    for name, (inside, outside, verdict) in PUBLISHED.items():
        column, _, level = name.partition("=")
        member = Z[column] == level if level else Z[column] > 0
        means = people[OUTCOME].groupby([member, people["obsW"]]).mean().unstack()
        effects = means[1] - means[0]
        rows[name] = {
            "Published in / out": f"{inside:.3f} / {outside:.3f}",
            "Here": f"{effects[True]:.3f} / {effects[False]:.3f}",
            "Published": verdict,
        } | {
            title: search.to_frame()["status"].get(name, "not selected")
            for title, search in found.items()
        }
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", help="also run the whole chain, into this folder")
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument("--num-trees", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    people = grovr.data.read_table(options.folder / "uganda_yop.csv")
    atoms = grovr.data.read_table(options.folder / "uganda_yop_paper_atoms.csv")
    print(published_subgroups(people, atoms.set_index("geokey")).to_markdown())
    if options.out is None:
        return

    tiles = np.load(options.folder / "uganda_yop_tiles.npz")
    embeddings = options.folder / "uganda_yop_site_embeddings.csv"
    study = represent.run_chain(
        people,
        key="geokey",
        observations=represent.Images(tiles["tiles"], ids=tiles["geokey"]),
        embeddings=represent.read_embeddings(embeddings, id_column="geokey"),
        other_seeds=4,
        treatment="obsW",
        outcomes=[OUTCOME],
        covariates=COVARIATES,
        num_trees=options.num_trees,
        seed=options.seed,
        out=options.out,
        overwrite=options.overwrite,
    )
    print("", DIFFERENCES, study, f"The report is {Path(options.out) / 'report.html'}.", sep="\n\n")


if __name__ == "__main__":
    main()
