"""An interval that reaches further on one side, because its estimate is more often too low."""

from dataclasses import dataclass, replace

from grovr.core.estimate import Estimate


@dataclass(frozen=True, repr=False)
class Stretched(Estimate):
    """`down` and `up` multiply the distances from the estimate to its two limits."""

    down: float = 1.0
    up: float = 1.0

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        (low, high), middle = super().conf_int(level), self.estimate
        return middle + self.down * (low - middle), middle + self.up * (high - middle)

    @property
    def p_value(self) -> float:
        nearer = self.estimate / (self.down if self.estimate > 0 else self.up)
        return Estimate(nearer, self.std_err, self.df, self.slope, self.floor).p_value

    def scaled(self, factor: float) -> "Stretched":
        down, up = (self.down, self.up) if factor >= 0 else (self.up, self.down)
        return Stretched(**vars(super().scaled(factor)), down=down, up=up)

    def shifted(self, amount: float) -> "Stretched":
        return replace(self, estimate=self.estimate + amount)


def stretch_up(estimate: Estimate, factor: float) -> Estimate:
    """The upper limit `factor` times as far away, if that is further."""
    if not factor > 1 + 1e-9:
        return estimate
    return Stretched(**vars(estimate) | {"up": factor * getattr(estimate, "up", 1)})
