# `make demo` and `make test` do all set-up, given micromamba, mamba or conda.
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PREFIX := $(CURDIR)/.conda
RUN := PATH="$(PREFIX)/bin:$$PATH"
export MAMBA_ALWAYS_YES := true
export CONDA_ALWAYS_YES := true

.PHONY: demo test setup lint install-check

# Without CRAN the study still runs, on grf alone.
demo: .conda/.grovr
	@$(RUN); if grovr setup; then engine=auto; else engine=native; \
	  echo "The CRAN packages are not installed, so the demo runs on grf alone (--engine native)." >&2; \
	fi; grovr demo --engine $$engine --out demo-study --overwrite

# Each core has a worker, whose libraries' idle threads would only spin against the others.
test: .conda/.dev setup
	$(RUN) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -n auto --dist loadfile

setup: .conda/.grovr
	$(RUN) grovr setup

lint: .conda/.dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

install-check: .conda/.dev
	bash .ci/check-install $(or $(FROM),wheel) "$(CONDA)"

.conda/.base: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	"$(CONDA)" env $(if $(wildcard .conda/conda-meta),update,create) -q -p "$(PREFIX)" -f $<
	touch $@

.conda/.dev: environment-dev.yml .conda/.grovr
	"$(CONDA)" env update -q -p "$(PREFIX)" -f $<
	touch $@

.conda/.grovr: pyproject.toml .conda/.base
	$(RUN) python -m pip install -q --root-user-action ignore --no-index --no-build-isolation --no-deps -e .
	touch $@
