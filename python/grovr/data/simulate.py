"""A community programme whose effects are known, for the demo and for checking the methods."""

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, VectorLike

OUTCOMES = ("purpose", "belonging", "self_esteem", "life_satisfaction")
COVARIATES = ("age", "deprivation", "loneliness", "income", "health", "employed", "area")


def community_effects(people: pd.DataFrame) -> pd.DataFrame:
    """Each person's true effect on each outcome.

    Purpose rises for lonely people in deprived areas, a depth-2 rule. Belonging rises for people
    over 50, a depth-1 rule. Both fall for everyone else. Self-esteem rises equally for
    all, and life satisfaction does not change.
    """
    in_need = (people["deprivation"] > 4) & (people["loneliness"] > 3)
    return pd.DataFrame(
        {
            "purpose": np.where(in_need, 1.2, -0.5),
            "belonging": np.where(people["age"] > 50, 0.9, -0.5),
            "self_esteem": 0.3,
            "life_satisfaction": 0.0,
        },
        index=people.index,
    )


def simulate_community(n: int = 5000, *, seed: int = 1) -> pd.DataFrame:
    """Simulated residents, of whom some joined a community group.

    Joining is confounded: healthier, less lonely people join more, and would have fared better
    anyway. `ethnicity` changes no effect, but minority residents live in more deprived areas, so
    deprivation is its proxy. `community_effects` gives the truth.
    """
    rng = np.random.default_rng(seed)

    def scale(centre: float | VectorLike, spread: float, top: int) -> Ints:
        return np.clip(np.round(centre + rng.normal(0, spread, n)), 1, top).astype(int)

    minority = rng.random(n) < 0.3
    deprivation = scale(4.6 + 2.6 * minority, 2.3, 10)
    people = pd.DataFrame(
        {
            "age": rng.integers(18, 86, n),
            "deprivation": deprivation,
            "loneliness": scale(4.2, 1.6, 7),
            "income": np.round(np.exp(rng.normal(11.1 - 0.04 * deprivation, 0.5)), -3),
            "health": scale(3.2, 1.0, 5),
            "employed": (rng.random(n) < 0.65).astype(int),
            "area": rng.choice(["city", "town", "rural"], n, p=[0.5, 0.3, 0.2]),
            "ethnicity": np.where(minority, "minority", "majority"),
            "gender": rng.choice(["female", "male"], n),
        }
    )
    advantage = (people["health"] - 3.2) - 0.4 * (people["loneliness"] - 4.2)
    people["joined"] = (rng.random(n) < 1 / (1 + np.exp(-0.5 * advantage))).astype(int)
    baseline = 4 + 0.3 * advantage - 0.06 * (deprivation - 5)
    effects = community_effects(people)
    for outcome in OUTCOMES:
        noise = rng.normal(0, 0.9, n)
        people[outcome] = np.round(baseline + people["joined"] * effects[outcome] + noise, 2)
    people.loc[rng.random(n) < 0.05, "income"] = np.nan
    return people
