"""Where R and grovr's private R library are, and the environment that R runs in."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import platformdirs

from grovr_bridge.errors import SetupError

SCRIPTS = sysconfig.get_path("scripts")
GET_R = (
    "Install R (with conda: `conda install -c conda-forge r-base r-grf`), put it on "
    "PATH or set R_HOME, then run `grovr setup`."
)


def r_file(name: str) -> Path:
    """A file that ships in the grovr_r package."""
    return Path(str(files("grovr_r") / name))


@dataclass(frozen=True)
class Installation:
    """One installation of R."""

    home: Path
    version: str

    @classmethod
    def at(cls, home: str) -> "Installation":
        description = Path(home, "library", "base", "DESCRIPTION")
        if not description.is_file():
            raise SetupError(f"There is no R in '{home}'; check R_HOME. {GET_R}")
        version = re.findall(r"^Version: (\S+)", description.read_text(), re.MULTILINE)[0]
        return cls(Path(home).resolve(), version)

    @property
    def rscript(self) -> Path:
        return self.home / "bin" / "Rscript"

    @property
    def library(self) -> Path:
        """The private library. Compiled packages link into their R, so each R has its own."""
        series = ".".join(self.version.split(".")[:2])
        key = f"R-{series}-{hashlib.sha256(os.fsencode(self.home)).hexdigest()[:8]}"
        if chosen := os.environ.get("GROVR_LIBRARY"):
            return Path(chosen).expanduser().absolute() / key
        inside = Path(sys.prefix, "share", "grovr", "library", key)
        # A read-only environment keeps the library that its administrator set up.
        usable = inside.is_dir() or os.access(sys.prefix, os.W_OK)
        if Path(sys.prefix, "conda-meta").is_dir() and usable:
            return inside
        return platformdirs.user_data_path("grovr") / "library" / key

    def libraries(self, extra: Iterable[os.PathLike[str] | str] = ()) -> list[Path]:
        """The libraries searched before R's own: those opted into, then the private one."""
        opted = [*extra, *os.environ.get("GROVR_R_LIBS", "").split(os.pathsep)]
        return [*(Path(path).expanduser().absolute() for path in opted if path), self.library]

    def variables(self) -> dict[str, str]:
        """What lets R and its compilers be found from an environment that is not activated."""
        path = os.pathsep.join([SCRIPTS, os.environ.get("PATH", os.defpath)])
        return {"R_HOME": str(self.home), "PATH": path}

    def isolated_variables(self, extra: Iterable[os.PathLike[str] | str] = ()) -> dict[str, str]:
        """Those, and what keeps the user's profiles and libraries out."""
        libraries = os.pathsep.join(map(str, self.libraries(extra)))
        return {
            **self.variables(),
            **dict.fromkeys(["R_PROFILE", "R_PROFILE_USER", "R_ENVIRON_USER"], os.devnull),
            **dict.fromkeys(["R_LIBS", "R_LIBS_USER"], libraries),
            "R_DEFAULT_PACKAGES": "",
        }


@functools.cache
def find_r() -> Installation:
    """The R that rpy2 has loaded, else this environment's own, else R_HOME's, else PATH's."""
    if loaded := getattr(sys.modules.get("rpy2.rinterface_lib.openrlib"), "R_HOME", None):
        return Installation.at(loaded)
    return default_r()


def default_r() -> Installation:
    """The R that grovr starts when none is running, and that `grovr setup` installs for."""
    own = shutil.which("R", path=SCRIPTS)
    if not own and os.environ.get("R_HOME"):
        return Installation.at(os.environ["R_HOME"])
    program = own or shutil.which("R")
    if not program:
        raise SetupError(f"R was not found. {GET_R}")
    answer = subprocess.run([program, "RHOME"], capture_output=True, text=True, check=False)
    # A line of warning comes first when R_HOME names another R.
    return Installation.at(answer.stdout.strip().rpartition("\n")[2])
