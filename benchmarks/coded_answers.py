"""How often the check for coded answers refuses honest amounts, and how often it finds codes.

python benchmarks/coded_answers.py [DRAWS]
"""

import sys
from pathlib import Path

import numpy as np

from grovr.data.codes import far_out_codes

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from data.test_coded_answers import CODED, HONEST

SIZES = (100, 1000, 10_000)


def found(values: np.ndarray) -> list[float]:
    return far_out_codes(*np.unique(values.astype(float), return_counts=True))


def main(draws: int) -> None:
    rng = np.random.default_rng(1)
    print(f"Columns refused, of {draws} at each of {SIZES} rows")
    for kind, draw in HONEST.items():
        refused = [sum(bool(found(draw(rng, n))) for _ in range(draws)) for n in SIZES]
        print(f"honest  {kind:26} {refused}")
    for kind, (draw, codes) in CODED.items():
        planted = np.repeat(codes, 3)
        refused = [
            sum(bool(found(np.append(draw(rng, n), planted))) for _ in range(draws)) for n in SIZES
        ]
        print(f"coded   {kind:26} {refused}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
