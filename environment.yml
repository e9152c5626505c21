# What `make demo` needs. Tests, checks and the optional extras are in environment-dev.yml.
channels: [conda-forge]
dependencies:
  - python=3.13
  - click>=8.5
  - jinja2
  - lazy-loader
  - matplotlib-base
  - msgspec
  - numba
  - numpy
  - pandas>=3
  - pyarrow
  - pyreadstat
  - python-docx
  - tabulate
  - xlsxwriter
  - python-calamine
  - rdata
  - webencodings
  - filelock
  - platformdirs
  - psutil
  - rich
  - rpy2>=3.6,<3.7
  - scikit-learn
  - scipy
  - threadpoolctl
  # Building and installing grovr itself
  - editables
  - hatchling
  - pip
  # R, grf, and the compiled dependencies of the packages in renv.lock
  - r-base=4.5
  - r-grf=2.6.1
  - r-renv
  - r-bh
  - r-boot
  - r-dplyr
  - r-ggplot2
  - r-metadat
  - r-metafor
  - r-purrr
  - r-stringr
  - r-tidyr
