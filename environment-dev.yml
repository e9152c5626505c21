# Added to environment.yml by `make test`: checks, test tools and the optional extras.
channels: [conda-forge]
dependencies:
  - hypothesis
  - ipykernel
  - mypy
  - nbclient
  - openpyxl
  - pandas-stubs
  - polars
  - pytest
  - pytest-xdist
  - python-build
  - r-survival  # the data of a guide
  - ruff
  - types-psutil
  # The browser test; conda's firefox does not bring the libraries that it loads
  - alsa-lib
  - firefox
  - gtk3
  # The databases that a rule's SQL is tested on
  - postgresql
  - psycopg
  - python-duckdb
  # The dask extra
  - distributed
  # The represent extra
  - httpx
  - pillow
  - protobuf
  - pytorch-cpu
  - rasterio
  - safetensors
  - sentencepiece
  - sqlite>=3.45  # rasterio needs one, and an old build overwrites the library that Python uses
  - torchvision
  - transformers>=5
