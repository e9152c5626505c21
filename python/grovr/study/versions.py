"""The versions that a study's numbers depend on."""

from importlib.metadata import version

import grovr_bridge
from grovr.core.errors import SetupError
from grovr.core.files import Json

PYTHON_PACKAGES = ("grovr", "numpy", "pandas", "scipy", "numba", "rpy2")
CRAN_PACKAGES = ("policytree", "maq", "EValue")


def study_versions(engine: str) -> Json:
    """Those of this process, which must have the R packages that the engine calls."""
    from_cran = () if engine == "native" else CRAN_PACKAGES
    grovr_bridge.require("grf")
    grovr_bridge.require(*from_cran, advice="Or run on grf alone, with engine='native'.")
    in_python = {name: version(name) for name in PYTHON_PACKAGES}
    return in_python | grovr_bridge.versions("grf", *from_cran)


def require_same_versions(expected: Json, found: Json) -> None:
    if differing := [name for name in expected if found.get(name) != expected[name]]:
        listed = "; ".join(f"{name} {expected[name]} and {found.get(name)}" for name in differing)
        raise SetupError(
            f"The workers do not all have the same versions: {listed}. Install one environment "
            "on every machine, and run `grovr setup` on each."
        )
