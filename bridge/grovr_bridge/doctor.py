"""Checking an installation, part by part."""

import platform
import sys
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from grovr_bridge.calls import call
from grovr_bridge.errors import GrovrError
from grovr_bridge.installation import find_r
from grovr_bridge.library import GET_COMPILER, Package, status

PYTHON_PACKAGES = ("grovr", "rpy2", "numpy", "pandas", "pyarrow", "numba")


@dataclass(frozen=True)
class Check:
    """What was found of one part. `remedy` is empty when it is sound."""

    name: str
    found: str
    remedy: str = ""


def examine() -> list[Check]:
    """Check Python's packages, R, its packages and compiler, and a call through the bridge."""
    checks = [Check("Python", f"{platform.python_version()} in {sys.prefix}")]
    checks += map(_python_package, PYTHON_PACKAGES)
    try:
        r, found = find_r(), status(load=True)
    except GrovrError as error:
        return [*checks, Check("R", "not usable", str(error))]
    return [
        *checks,
        Check("R", f"{r.version} in {r.home}"),
        Check("library", str(r.library)),
        *map(_r_package, found.packages),
        Check(
            "compiler",
            found.compiler or "none; only `grovr setup` needs one",
            f"R needs a C++ compiler and make. {GET_COMPILER}" if found.needs_compiler else "",
        ),
        _bridge(),
    ]


def _python_package(name: str) -> Check:
    try:
        return Check(name, version(name))
    except PackageNotFoundError:
        return Check(name, "not installed", f"Install {name} with pip or conda.")


def _r_package(package: Package) -> Check:
    place = f"{package.version} in {package.library}" if package.version else ""
    remedy = "Run `grovr setup` to install the locked R packages." if package.problem else ""
    if package.fault:
        remedy = f"Remove {package.name} from '{package.library}', then run `grovr setup`."
    return Check(package.name, "; ".join(filter(None, [place, package.problem])), remedy)


def _bridge() -> Check:
    try:
        return Check("bridge", f"Python calls R on {call('base::R.Version')['platform'][0]}")
    except GrovrError as error:
        return Check("bridge", "R does not start inside Python", str(error))
