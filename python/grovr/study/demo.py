"""The demo: a study of simulated data, set beside the truth that was planted in them."""

from typing import Any

import pandas as pd

from grovr.core.checks import check_number
from grovr.data.simulate import COVARIATES, OUTCOMES, community_effects, simulate_community
from grovr.study.run import run_study
from grovr.study.spec import OVERALL
from grovr.study.study import Study

ROWS = 5000
STORY = (
    f"A health board asks whether community groups improve wellbeing, and for whom.\n"
    f"The {ROWS:,} residents are simulated, so the answers can be checked."
)
NO_RULE = "no rule"
TRUTH = {
    "purpose": ("target", "deprivation above 4 and loneliness above 3"),
    "belonging": ("target", "age above 50"),
    "self_esteem": ("treat_all", "everyone"),
    "life_satisfaction": (NO_RULE, "no one"),
    OVERALL: ("target", "deprivation above 4 and loneliness above 3"),
}
WEIGHTS = {"purpose": 3, "belonging": 1, "life_satisfaction": 1}


def run_demo(*, seed: int = 1, **options: Any) -> Study:
    check_number("seed", seed, 0, whole=True)
    return run_study(
        simulate_community(ROWS, seed=seed),
        treatment="joined",
        outcomes=OUTCOMES,
        covariates=COVARIATES,
        protected=["ethnicity", "gender"],
        overall=WEIGHTS,
        title="Community groups: do they help, and whom?",
        labels={"self_esteem": "self-esteem", "life_satisfaction": "life satisfaction"},
        seed=seed,
        **options,
    )


def compare_with_truth(study: Study) -> str:
    found = study.to_frame()
    truth = pd.DataFrame.from_dict(TRUTH, "index", columns=["verdict", "who"])
    effects = community_effects(study.inputs).mean()
    effects[OVERALL] = sum(w * effects[n] / study.outcomes[n]["sd"] for n, w in WEIGHTS.items())
    table = {
        "effect found": found["estimate"].round(2),
        "true effect": effects.round(2),
        "verdict": found["verdict"].fillna(NO_RULE),
        "right verdict": truth["verdict"],
        "who truly benefits": truth["who"],
    }
    return f"Against the simulation's truth:\n{pd.DataFrame(table).to_string()}"
