"""Every front end through the bridge, against a separate Rscript process."""

import tempfile
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import grovr_bridge
from grovr.core.arrays import Floats
from grovr.core.checks import check_choice
from grovr.core.errors import RWarning
from grovr.display.progress import progress
from grovr.parity.cases import CASES, Inputs, numbers, simulate_inputs
from grovr.parity.engines import ENGINE_CHECKS, check_engines, usual_engine_checks
from grovr.parity.result import Check, Parity

TOLERANCE = 1e-12


def check_parity(only: Sequence[str] = ()) -> Parity:
    """Compare every front end, or `only` these, with plain R on the same simulated doubles.

    The native forests, search, scores and E-value are compared with the R packages' own.
    """
    names, notes = [only] if isinstance(only, str) else list(dict.fromkeys(only)), list[str]()
    if not names:
        usual, notes = usual_engine_checks()
        names = [*CASES, *usual]
    for name in names:
        check_choice("A check", name, [*CASES, *ENGINE_CHECKS])
    of_engines, names = [n for n in names if n not in CASES], [n for n in names if n in CASES]
    grovr_bridge.require("grf", "policytree", "maq", "EValue")
    columns, ours = simulate_inputs(), {}
    with ThreadPoolExecutor(1) as pool, progress("Parity", len(names)) as advance:
        in_r, inputs = pool.submit(run_in_plain_r, columns, names), Inputs(columns)
        for name in names:
            # R's advice about the simulated data says nothing about parity.
            with warnings.catch_warnings(action="ignore", category=RWarning):
                ours[name] = numbers(CASES[name](inputs))
            advance(name)
        engines, causes = check_engines(of_engines)
        theirs = in_r.result()
    checks = tuple(Check.of(name, ours[name], theirs[name], TOLERANCE) for name in names)
    return Parity((*checks, *engines), grovr_bridge.versions(), (*notes, *causes))


def run_in_plain_r(columns: dict[str, Floats], names: list[str]) -> dict[str, Floats]:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs"), Path(folder, "outputs")
        inputs.mkdir()
        outputs.mkdir()
        for name, values in columns.items():
            values.astype("<f8").tofile(inputs / f"{name}.f64")
        grovr_bridge.run_rscript(grovr_bridge.r_file("scripts/parity.R"), folder, *names)
        return {name: np.fromfile(outputs / f"{name}.f64", "<f8") for name in names}
