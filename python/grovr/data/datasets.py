"""grf's example data sets and data generators. Each starts R."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import SetupError
from grovr.core.result import Result
from grovr.data.inputs import Rows
from grovr_bridge import call, has_package

# Each design, and the fewest covariates that it needs.
CAUSAL_DESIGNS = {
    **{"simple": 3, "aw1": 2, "aw2": 2, "aw3": 1, "aw3reverse": 1, "ai1": 2, "ai2": 6},
    **{"kunzel": 2, "nw1": 5, "nw2": 5, "nw3": 3, "nw4": 5},
}
SURVIVAL_DESIGNS = {"simple1": 1, "type1": 5, "type2": 5, "type3": 5, "type4": 5, "type5": 5}


def schoolrct() -> pd.DataFrame:
    """A trial of financial education in Brazilian schools, randomised by `school`.

    From Bruhn, de Souza Leão, Legovini, Marchetti and Zia (2016), as grf ships it.
    """
    return pd.DataFrame(call("datasets.R::dataset", "schoolrct"))


def attentionrct() -> pd.DataFrame:
    """A trial of attention before and after payday in low-income households.

    From Carvalho, Meier and Wang (2016), as grf ships it.
    """
    return pd.DataFrame(call("datasets.R::dataset", "attentionrct"))


@dataclass(frozen=True, repr=False, eq=False)
class GeneratedData(Result):
    """Simulated rows with their truth. Each of R's elements is an attribute: `.X`, `.Y`, `.tau`."""

    X: pd.DataFrame
    columns: pd.DataFrame
    settings: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        for holder in ("columns", "settings"):
            if name in vars(self).get(holder, ()):
                return vars(self)[holder][name]
        raise AttributeError(name)

    def to_frame(self) -> pd.DataFrame:
        return self.X.join(self.columns)


def generate_causal_data(
    n: int,
    p: int,
    *,
    sigma_m: float = 1,
    sigma_tau: float = 0.1,
    sigma_noise: float = 1,
    dgp: str = "simple",
    seed: int | None = None,
) -> GeneratedData:
    """Draw X, Y and W from one of grf's designs, with the true effect `tau`, mean `m` and `e`.

    The sigmas scale the mean, the effect and the noise. `seed` acts as R's `set.seed`.
    """
    scales = {"sigma_m": sigma_m, "sigma_tau": sigma_tau, "sigma_noise": sigma_noise}
    for name, scale in scales.items():
        check_number(name, scale, 0)
    return _generate("generate_causal_data", CAUSAL_DESIGNS, n, p, dgp, seed, scales)


def generate_causal_survival_data(
    n: int,
    p: int,
    *,
    y_max: float | None = None,
    y0: float | None = None,
    X: TableLike | None = None,
    rho: float = 0,
    n_mc: int = 10000,
    dgp: str = "simple1",
    seed: int | None = None,
) -> GeneratedData:
    """Draw X, Y, W and D from one of grf's designs, with the true `cate` and `cate_prob`.

    Those are the effects on survival time up to `y_max` and on survival past `y0`, each from `n_mc`
    draws. `rho` correlates the covariates; a given `X` takes their place, and sets `n` and `p`.
    """
    for name, time in {"y_max": y_max, "y0": y0}.items():
        if time is not None:
            check_number(name, time, 0, strict=True)
    check_number("rho", rho, -1, 1, strict=True)
    check_number("n_mc", n_mc, 1, 10**8, whole=True)
    if rho and not has_package("MASS"):
        raise SetupError("rho needs the R package MASS (conda's r-mass). Install it, or pass X.")
    matrix = None if X is None else Rows.of(X).matrix(X, "X")[0]
    n, p = (n, p) if matrix is None else matrix.shape
    options = {"y_max": y_max, "y0": y0, "X": matrix, "rho": rho, "n_mc": n_mc}
    return _generate("generate_causal_survival_data", SURVIVAL_DESIGNS, n, p, dgp, seed, options)


def _generate(
    function: str,
    designs: dict[str, int],
    n: int,
    p: int,
    dgp: str,
    seed: int | None,
    options: dict[str, Any],
) -> GeneratedData:
    check_choice("dgp", dgp, list(designs))
    check_number("n", n, 2, 10**8, whole=True)
    check_number(f"p, for dgp={dgp!r},", p, designs[dgp], 10**9 // n, whole=True)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    check_number("seed", seed, 0, 2**31 - 1, whole=True)
    drawn = call(f"grf::{function}", n, p, dgp=dgp, r_seed=seed, **options)
    covariates = pd.DataFrame(drawn.pop("X"), columns=[f"X{i + 1}" for i in range(p)])
    settings = {"dgp": drawn.pop("dgp")[0], "seed": seed}
    settings |= {
        k.lower().replace(".", "_"): drawn.pop(k).item() for k in ("Y.max", "y0") if k in drawn
    }
    columns = {name.replace(".", "_"): np.resize(values, n) for name, values in drawn.items()}
    return GeneratedData(covariates, pd.DataFrame(columns), settings)
