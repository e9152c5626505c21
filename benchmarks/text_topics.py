"""A planted topic in real texts: is it named, and how much of the oracle's gain does the rule get?

    python benchmarks/text_topics.py NLTK_DATA [--model FOLDER]

NLTK_DATA is the folder of NLTK's corpora, such as conda-forge's `nltk_data`. The texts are newswire
stories (Reuters-21578, Distribution 1.0, with its own topic labels) and lines of NLTK's Web Text
Corpus. Treatment adds 2 SDs on the topic and takes 0.5 away elsewhere. Each rule is learnt on 4,000
texts, and valued by the true effects on other texts.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import grovr
from grovr import represent
from grovr.core.seeds import generator

ROWS, ON_TOPIC, ELSEWHERE = 4000, 2.0, -0.5
ROLES = {"treatment": "w", "outcomes": ["y"], "covariates": ["age"], "propensity": 0.5}
NEWS = {
    "Company earnings": {"earn"},
    "Takeovers": {"acq"},
    "Money markets": {"money-fx", "interest"},
    "Oil and gas": {"crude", "nat-gas"},
    "Grain": {"grain"},
    "Trade": {"trade"},
}
WEB = {"Browser faults": "firefox", "Wine": "wine"}


def topics(folder):
    """Each topic's name, all the texts of its corpus, and which are on it."""
    news = folder / "corpora" / "reuters"
    listed = [line.split() for line in (news / "cats.txt").read_text().splitlines()]
    stories = [(news / name).read_text("latin-1") for name, *_ in listed]
    for name, labels in NEWS.items():
        yield name, stories, [bool(labels & set(own)) for _, *own in listed]
    lines = [
        (line, file.stem)
        for file in sorted((folder / "corpora" / "webtext").glob("*.txt"))
        for line in file.read_text("latin-1").splitlines()
        if len(line) > 50
    ]
    for name, source in WEB.items():
        yield name, [line for line, _ in lines], [own == source for _, own in lines]


def trial(texts, on_topic, random):
    people = pd.DataFrame({"text": texts, "on_topic": on_topic}).drop_duplicates("text")
    people = people.sample(2 * ROWS, random_state=random, ignore_index=True)
    effect, w = np.where(people["on_topic"], ON_TOPIC, ELSEWHERE), random.integers(0, 2, 2 * ROWS)
    age = random.integers(18, 70, 2 * ROWS)
    y = (age - 40) / 30 + w * effect + random.normal(size=2 * ROWS)
    return people.assign(w=w, age=age, y=y, effect=effect)


def false_selections(folder, runs):
    """Among a study's own atoms and words, when topics move the outcome but not the effect."""
    _, texts, on_topic = next(topics(folder))
    people = trial(texts, on_topic, random := generator(1, "null"))[:ROWS]
    study = represent.run_chain(people, text="text", other_seeds=0, num_trees=50, **ROLES)
    candidates = sparse.load_npz(io.BytesIO(study.private_files["codes.npz"]))
    level, false = (
        2 * people["on_topic"].to_numpy() + np.log(people["text"].str.len().to_numpy()),
        0,
    )
    for _ in range(runs):
        w = random.integers(0, 2, ROWS)
        y = level + w / 2 + random.normal(size=ROWS)
        false += bool(grovr.nexis(candidates, y, w, max_selected=1).modifiers)
    print(f"False selections among {candidates.shape[1]:,} candidates: {false} of {runs:,} runs")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="a pretrained model, in place of the built-in embedder")
    parser.add_argument("--topics", nargs="+", default=[*NEWS, *WEB])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--save", type=Path, help="write the last topic's trial to this CSV")
    parser.add_argument("--null", type=int, metavar="RUNS", help="count false selections instead")
    options = parser.parse_args()
    if options.null:
        return false_selections(options.folder, options.null)
    print(
        "| Topic | Share | Certified | Verdict | Of the oracle's gain | CPU s |\n"
        + "|---" * 6
        + "|"
    )
    for name, texts, on_topic in topics(options.folder):
        if name not in options.topics:
            continue
        people, began = trial(texts, on_topic, generator(options.seed, name)), time.process_time()
        if options.save:
            people[:ROWS].to_csv(options.save, index=False)
        study = represent.run_chain(
            people[:ROWS], text="text", model=options.model, seed=options.seed, **ROLES
        )
        seconds, new, results = time.process_time() - began, people[ROWS:], study.results
        verdict, gain = results["outcomes"]["y"]["policy"]["verdict"], 0
        if verdict != "inconclusive":
            gain = study.rule("y").chances(new)["treated"] @ new["effect"]
        found = "; ".join(
            f"{results['labels'].get(f['name'], f['name'])}, {f['comes_back']} of 2"
            for f in results["representation"]["findings"]
            if f["status"] == "certified"
        )
        share = f"{gain / new['effect'].clip(0).sum():.0%}"
        cells = name, f"{people['on_topic'].mean():.0%}", found, verdict, share, f"{seconds:.0f}"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
