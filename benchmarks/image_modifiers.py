"""The semi-synthetic benchmark of Cadei et al. (2026): does NEXIS find the right atoms?

    python benchmarks/image_modifiers.py --figure curves.png
    python benchmarks/image_modifiers.py --embeddings celeba.npy --attributes attributes.csv \\
        --atoms 9216 --k 20

Two image attributes modify the effect: Y = 0.3 W1 − 0.2 W2 + T (0.5 + η (W1 − W2)) + N(0, 1).
The methods see only sparse codes. An attribute's true atom is the one with the best F1.
By default the images are collages of scikit-learn's digits (Alpaydin and Kaynak, UCI).
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import precision_recall_curve
from sklearn.neural_network import MLPClassifier

import grovr
from grovr import represent
from grovr.display.plotting import PALETTE

SIZES = (50, 100, 200, 350, 500, 750, 1000, 2000, 3500, 5000, 10_000)
# Each row of the paper's figure: what is held fixed, and its cells as (n, η).
SWEEPS = {
    **{f"η = {eta}": [(n, eta) for n in SIZES] for eta in (5, 2)},
    **{f"n = {n:,}": [(n, eta) for eta in range(1, 11)] for n in (2000, 500)},
}
METRICS = ["precision", "recall", "IoU"]
NEXIS, ORACLE = "NEXIS", "NEXIS, the two true atoms made exact"
CONCEPTS = [f"{colour} {digit}" for colour in ("red", "green", "blue") for digit in range(10)]
MODIFIERS = {"red 7": 0.047, "blue 0": 0.07}


def collages(count, digits, labels, companions, random):
    """Images of 4 × 4 cells, some holding a coloured digit, and which digits each shows.

    The modifiers are independent. Each makes some `companions` likelier, as a hat does a coat.
    """
    chances = np.full((count, len(CONCEPTS)), 0.1)
    others = random.permutation([c for c, name in enumerate(CONCEPTS) if name not in MODIFIERS])
    for number, (name, share) in enumerate(MODIFIERS.items()):
        present = random.random(count) < share
        chances[:, CONCEPTS.index(name)] = present
        its_own = others[companions * number : companions * (number + 1)]
        chances[np.ix_(present, its_own)] = np.linspace(0.2, 0.6, companions)
    shown = random.random(chances.shape) < chances
    cells = np.zeros((count, 16, 8, 8, 3), np.uint8)
    by_label = [digits[labels == digit] * 15 for digit in range(10)]
    for image, row in zip(cells, shown, strict=True):
        for cell, concept in zip(random.permutation(16), np.flatnonzero(row), strict=False):
            image[cell, :, :, concept // 10] = random.choice(by_label[concept % 10])
    images = cells.reshape(count, 4, 4, 8, 8, 3).swapaxes(2, 3).reshape(count, 32, 32, 3)
    return images, pd.DataFrame(shown, columns=CONCEPTS)


def frozen_model(digits, labels):
    """A stand-in for a foundation model: a digit classifier's last hidden layer, for each
    colour, averaged over the cells."""
    network = MLPClassifier((64, 16), "tanh", alpha=0.1, max_iter=600, random_state=0)
    blanks = np.zeros((len(digits) // 10, 64))  # Most cells are empty, so that is a class too.
    network.fit(np.vstack([digits.reshape(-1, 64) / 16, blanks]), [*labels, *[10] * len(blanks)])

    def model(images):
        cells = np.stack(images).reshape(-1, 4, 8, 4, 8, 3).transpose(0, 1, 3, 5, 2, 4)
        layer = cells.reshape(len(images), 16, 3, 64) / 240
        for weights, bias in zip(network.coefs_[:-1], network.intercepts_[:-1], strict=True):
            layer = np.tanh(layer @ weights + bias)
        return layer.mean(axis=1).reshape(len(images), -1)

    return model


def digit_embeddings(companions, random):
    """A pool for the dictionary, and the trial's images. The model saw none of their digits."""
    source = load_digits()
    seen = random.random(len(source.target)) < 0.5
    model = frozen_model(source.images[seen], source.target[seen])
    unseen = source.images[~seen], source.target[~seen]
    images, attributes = collages(40_000, *unseen, companions, random)
    embeddings = represent.embed(represent.Images(images), model, batch_size=1000).to_numpy()
    return embeddings[:20_000], embeddings[20_000:], attributes[20_000:]


def true_atom(codes, attribute):
    """The atom with the best F1 at any threshold, and that F1."""
    scores = {}
    for atom in represent.active_atoms(codes):
        precision, recall, _ = precision_recall_curve(attribute, codes[:, [atom]].toarray()[:, 0])
        scores[atom] = np.max(2 * precision * recall / (precision + recall).clip(1e-12))
    return max(scores.items(), key=lambda pair: pair[1])


def draw_trial(modifiers, n, eta, random):
    """Independent attributes at their prevalence, each unit with an image that has them."""
    wanted = random.random((n, 2)) < modifiers.mean(axis=0)
    rows = np.empty(n, dtype=int)
    for cell in np.unique(wanted, axis=0):
        units, images = ((table == cell).all(axis=1) for table in (wanted, modifiers))
        count = units.sum()
        rows[units] = random.choice(np.flatnonzero(images), count, replace=count > images.sum())
    first, second = wanted.T.astype(float)
    treated = random.integers(0, 2, n)
    effect = 0.5 + eta * (first - second)
    return rows, 0.3 * first - 0.2 * second + treated * effect + random.normal(size=n), treated


def score(selected, truth):
    """Selecting nothing has precision zero."""
    found = len(set(selected) & set(truth))
    return found / max(len(selected), 1), found / len(truth), found / len({*selected, *truth})


def run_grid(codes, modifiers, truth, seeds, rivals):
    # If NEXIS errs on the learned atoms and not on these, the fault is not the test's.
    exact, records = codes.tolil(), []
    exact[:, truth] = modifiers
    exact = exact.tocsr()
    for n, eta in sorted({cell for cells in SWEEPS.values() for cell in cells}):
        for seed in range(seeds):
            rows, Y, W = draw_trial(modifiers, n, eta, np.random.default_rng([seed, n, eta]))
            with warnings.catch_warnings(action="ignore", category=grovr.GrovrWarning):
                ours = grovr.nexis(codes[rows], Y, W)
                records.append((NEXIS, n, eta, *score(ours.certified, truth)))
                if not rivals:
                    continue
                papers = grovr.nexis(codes[rows], Y, W, test="linear", rho=0.5)
                gated = grovr.nexis(codes[rows], Y, W, rho=0.5)
                oracle = grovr.nexis(exact[rows], Y, W)
            selections = {
                "NEXIS, ρ = 0.5": gated.certified,
                "NEXIS as in the paper: linear test, ρ = 0.5": papers.certified,
                ORACLE: oracle.certified,
                "Marginal, Bonferroni": ours.screening.bonferroni,
                "Marginal, Bonferroni, linear test": papers.screening.bonferroni,
                "Marginal, Benjamini–Hochberg": ours.screening.fdr,
                "Marginal, uncorrected": ours.screening.uncorrected,
            }
            records += [(name, n, eta, *score(found, truth)) for name, found in selections.items()]
    frame = pd.DataFrame(records, columns=["method", "n", "eta", *METRICS])
    return frame.groupby(["method", "n", "eta"], sort=False).mean()


def print_table(means):
    cells = [cell for sweep in SWEEPS.values() for cell in sweep]
    print("| Method | Precision | Recall | IoU | Precision at n = 10,000, η = 2 | and η = 5 |")
    print("|---|---|---|---|---|---|")
    for method in means.index.unique("method"):
        own = means.loc[method]
        largest = own.loc[[(SIZES[-1], 2), (SIZES[-1], 5)], "precision"]
        figures = " | ".join(f"{value:.3f}" for value in [*own.loc[cells].mean(), *largest])
        print(f"| {method} | {figures} |")


def draw_curves(means, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 10), layout="constrained")
    grid = figure.subplots(len(SWEEPS), len(METRICS), sharey=True)
    for row, (fixed, cells) in zip(grid, SWEEPS.items(), strict=True):
        by_size = fixed.startswith("η")
        for ax, metric in zip(row, METRICS, strict=True):
            for method, colour in zip(means.index.unique("method"), PALETTE, strict=False):
                style = ":" if method == ORACLE else "-" if method.startswith(NEXIS) else "--"
                x = [n if by_size else eta for n, eta in cells]
                ax.plot(x, means.loc[method].loc[cells, metric], style, color=colour, label=method)
            ax.set(xscale="log" if by_size else "linear", xlabel="n" if by_size else "η")
            ax.set_title(f"{metric} at {fixed}", fontsize=10)
            ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--embeddings", help="your own, such as CelebA's: .npy, Parquet or CSV")
    parser.add_argument("--attributes", help="a table in the same row order; above 0 is present")
    parser.add_argument("--modifiers", nargs=2, default=["Wearing_Hat", "Eyeglasses"])
    parser.add_argument("--pool", help="embeddings to train the dictionary on, if not the same")
    parser.add_argument("--companions", type=int, default=6, choices=range(15), metavar="N")
    parser.add_argument("--atoms", type=int, default=128)
    parser.add_argument("--k", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1, help="for the collages and the dictionary")
    parser.add_argument("--trials", type=int, default=50, help="in each cell of the grid")
    parser.add_argument("--rivals", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--figure", help="a file to draw the curves in")
    options = parser.parse_args()
    if bool(options.embeddings) != bool(options.attributes):
        parser.error("give both --embeddings and --attributes")
    if options.embeddings:
        embeddings = represent.read_embeddings(options.embeddings)
        pool, names = options.pool or embeddings, options.modifiers
        attributes = grovr.data.read_table(options.attributes).select_dtypes(["number", "bool"]) > 0
        if len(attributes) != len(embeddings) or not set(names) <= set(attributes):
            parser.error(f"--attributes needs a row for each embedding and the columns {names}")
    else:
        random = np.random.default_rng(options.seed)
        pool, embeddings, attributes = digit_embeddings(options.companions, random)
        names = list(MODIFIERS)

    dictionary = represent.train_sae(pool, atoms=options.atoms, k=options.k, seed=options.seed)
    codes = dictionary.encode(embeddings)
    print(dictionary, end="\n\n")
    truth = []
    for name in names:
        atom, f1 = true_atom(codes.tocsc(), attributes[name])
        truth.append(atom)
        print(f"{name}: in {attributes[name].mean():.1%} of images; atom {atom} has F1 {f1:.2f}")
    print()
    means = run_grid(codes, attributes[names].to_numpy(), truth, options.trials, options.rivals)
    print_table(means)
    if options.figure:
        draw_curves(means, options.figure)


if __name__ == "__main__":
    main()
