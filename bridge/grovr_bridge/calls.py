"""Calling R functions."""

import copyreg
import os
import re
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from grovr_bridge import session
from grovr_bridge.errors import RError, RWarning, SetupError
from grovr_bridge.handle import Handle
from grovr_bridge.installation import default_r, find_r

PACKAGES = ("grf", "policytree", "maq", "EValue")
# A warning points at the user's line, not at ours.
OWN_FILES = tuple(
    os.path.dirname(spec.origin) + os.sep
    for spec in map(find_spec, ("grovr", "grovr_bridge"))
    if spec and spec.origin
)

type Writer = Callable[[str], None]


def call(
    function: str,
    /,
    *arguments: object,
    r_seed: float | None = None,
    r_output: Writer | None = None,
    **options: object,
) -> Any:
    """Call an R function and return a copy of its value.

    `function` is "package::name", which also reaches S3 methods that are not exported, or
    "file.R::name" for a function in a file of the grovr_r package. Such a file is sourced once
    into an environment of its own, which sees base R only: write `stats::lm`.

    An option is matched to the formal argument of the same name, ignoring case and reading `_`
    as `.` (`y_hat` is `Y.hat`). One that matches none is an error and never falls into `...`.

    Going in, numbers and arrays become doubles, None is NULL and a dict is a named list. Coming
    out, numbers are arrays (of length one for a scalar) without their names, text is a list of
    str, and a named list or data frame is a dict.

    `r_seed` seeds R's generator for this call alone. What R prints goes to `r_output`, which
    also turns grf's progress bars on, or nowhere. R's warnings become RWarning, its errors RError,
    and a missing package SetupError.
    """
    with session.entered():
        from grovr_bridge.convert import from_r

        return from_r(hold(function, *arguments, r_seed=r_seed, r_output=r_output, **options).sexp)


def hold(
    function: str,
    /,
    *arguments: object,
    r_seed: float | None = None,
    r_output: Writer | None = None,
    **options: object,
) -> Handle:
    """As `call`, but leave the value in R."""
    source, name = function.split("::")
    with session.entered() as guard:
        from rpy2.rinterface_lib.embedded import RRuntimeError

        from grovr_bridge.convert import from_r, to_r

        parts = (source, name, _numbered(arguments), options, r_seed, r_output is not None)
        request = [to_r(part) for part in parts]
        with session.console(r_output), session.interruptible():
            try:
                value, report = guard["guarded_call"](*request)
            except RRuntimeError as error:
                raise RError(f"{name} failed in R: {str(error).strip()}") from None
        report = from_r(report)
    for text in dict.fromkeys(report["warnings"]):
        warnings.warn(_in_python_names(text), RWarning, skip_file_prefixes=OWN_FILES)
    if report["package"]:
        raise SetupError(_not_installed(report["package"][0]))
    if report["error"]:
        raise RError(f"{name} failed in R: {report['error'][0]}")
    return Handle(value)


def _pickled(handle: Handle) -> tuple[Any, ...]:
    return hold, ("base::unserialize", call("base::serialize", handle, None, xdr=False))


copyreg.pickle(Handle, _pickled)


def _numbered(arguments: tuple[object, ...]) -> dict[str, object]:
    """Positional arguments under the names by which the call in R refers to them."""
    return {f".argument{position}": value for position, value in enumerate(arguments)}


def _in_python_names(text: str) -> str:
    """R's advice to use `target.sample` is advice to use `target_sample`."""
    return re.sub(r"(?<=`)[a-z]+(\.[a-z]+)+(?=[=`])", lambda m: m[0].replace(".", "_"), text)


def _not_installed(package: str) -> str:
    running, own = find_r().home, default_r().home
    if running != own:
        return (
            f"This program had already loaded the R in '{running}' through rpy2, and that R lacks "
            f"{package}. grovr's own R is in '{own}'. Restart Python, and either set R_HOME to "
            "that folder or call grovr before importing rpy2."
        )
    return f"The R package {package} is not installed. Run `grovr setup` to install it."


def versions(*packages: str) -> dict[str, str | None]:
    """The versions of R and of `packages` (by default the four that grovr wraps), or None."""
    names = packages or PACKAGES
    found = call("guard.R::package_versions", list(names))
    return {"R": find_r().version, **dict(zip(names, found, strict=True))}


def has_package(package: str) -> bool:
    """Whether R can find `package`. This starts R but does not load the package."""
    return versions(package)[package] is not None


def require(*packages: str, advice: str = "") -> None:
    """Raise SetupError, ending in `advice`, unless every package is installed."""
    for package in packages:
        if not has_package(package):
            raise SetupError(f"{_not_installed(package)} {advice}".strip())
