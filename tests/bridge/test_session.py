"""How R starts. Each test has a process of its own."""

import os

import numpy as np
import pytest

from bridge.processes import output_of
from grovr_bridge import call, calls, hold, run_rscript
from grovr_bridge.errors import SetupError
from grovr_bridge.installation import Installation

FIT = """
import numpy as np
from grovr_bridge import call, hold
X = np.random.default_rng(0).random((100, 2))
def fit():
    forest = hold("grf::regression_forest", X, X[:, 0], num_trees=50, r_seed=3)
    return call("grf::predict.regression_forest", forest)["predictions"].sum()
"""
HOSTILE = 'options(grf.legacy.seed = TRUE); RNGkind("Wichmann-Hill"); runif <- function(...) 1'


@pytest.fixture(scope="module")
def expected():
    X = np.random.default_rng(0).random((100, 2))
    forest = hold("grf::regression_forest", X, X[:, 0], num_trees=50, r_seed=3)
    return str(call("grf::predict.regression_forest", forest)["predictions"].sum())


def test_importing_starts_nothing():
    code = """
        import sys, grovr_bridge.errors
        assert "numpy" not in sys.modules
        import grovr
        grovr.causal_forest
        print("rpy2" in sys.modules)
    """
    assert output_of(code) == "False"


def test_profiles_workspaces_and_user_libraries_are_ignored(tmp_path, expected):
    (tmp_path / ".Rprofile").write_text(f'{HOSTILE}; file.create("profile was read")\n')
    (tmp_path / ".Renviron").write_text("FROM_RENVIRON=yes\n")
    (tmp_path / "library").mkdir()
    (tmp_path / "save.R").write_text('left <- 1; save(left, file = ".RData")')
    (tmp_path / "look.R").write_text('cat(ls(), Sys.getenv("FROM_RENVIRON"), .libPaths())')
    run_rscript(tmp_path / "save.R", cwd=tmp_path)
    code = f"""{FIT}
import os
from grovr_bridge import run_rscript
print(fit())
assert call("base::Sys.getenv", "FROM_RENVIRON") == [""]
assert not call("base::exists", "left", envir=hold("base::globalenv"))[0]
mine = os.environ["R_LIBS_USER"]
assert mine.endswith("library") and mine not in call("base::.libPaths")
assert not {{"left", "yes", mine}} & set(run_rscript("look.R").split())
assert os.environ["R_PROFILE_USER"] == ".Rprofile" and "R_ENVIRON_USER" not in os.environ
"""
    user = {"R_LIBS_USER": tmp_path / "library", "R_LIBS": tmp_path / "library"}
    assert output_of(code, cwd=tmp_path, R_PROFILE_USER=".Rprofile", **user) == expected
    assert not (tmp_path / "profile was read").exists()


def test_an_r_that_the_user_started_is_shared_and_left_as_it_was(expected):
    code = f"""
import os
from grovr_bridge.installation import find_r
os.environ.update(find_r().variables())
from rpy2.robjects import r
r('''{HOSTILE}; set.seed(9)''')
state = '''list(.Random.seed, RNGkind(), ls(all.names = TRUE), search(), .libPaths(),
    options("grf.legacy.seed", "grf.verbose", "warn", "na.action"))'''
before = r(state)
{FIT}
print(fit())
assert call("policytree::gen_data_mapl", 5)
assert r["identical"](before, r(state))[0]
"""
    assert output_of(code) == expected


def test_r_starts_on_any_thread_unactivated_and_in_the_c_locale(tmp_path, expected):
    code = f"""{FIT}
import pathlib, warnings
from concurrent.futures import ThreadPoolExecutor
warnings.simplefilter("error")
print(ThreadPoolExecutor().submit(fit).result())
import grovr
arms = np.resize(["M\\u0101ori", "01", "02"], 100)
forest = grovr.multi_arm_causal_forest(X, X[:, 0], arms, w_hat=[1 / 3] * 3, num_trees=50)
forest.save("M\\u0101ori.rds")
scores = grovr.load_forest("M\\u0101ori.rds").double_robust_scores()
assert list(scores) == ["01", "02", "M\\u0101ori"]
"""
    assert output_of(code, cwd=tmp_path, PATH=os.defpath, LC_ALL="C") == expected


def test_a_forked_child_is_refused_and_spares_the_parents_folder():
    code = """
        import os, signal, sys
        from grovr_bridge import call
        from grovr_bridge.errors import SetupError
        signal.signal(signal.SIGINT, own := lambda *_: None)
        folder = call("base::tempdir")[0]
        assert signal.getsignal(signal.SIGINT) is own
        if os.fork() == 0:
            try:
                call("base::sum", 1)
            except SetupError as error:
                print(error)
            sys.exit()
        os.wait()
        assert os.path.isdir(folder)
    """
    assert "get_context('spawn')" in output_of(code)


def test_another_r_that_the_user_started_is_named_as_the_cause(monkeypatch, tmp_path):
    with pytest.raises(SetupError, match="grovr setup"):
        call("absent::anything")
    monkeypatch.setattr(calls, "find_r", lambda: Installation(tmp_path, "4.1.0"))
    with pytest.raises(SetupError, match=f"already loaded the R in '{tmp_path}'.*R_HOME"):
        call("absent::anything")
