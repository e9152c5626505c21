"""The design for an outcome that was measured before and after: its effect is on the change."""

from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Fit
from grovr.effects.measured import Measured


@dataclass(frozen=True)
class Change:
    """A difference in differences. A row that lacks either measurement counts as lost."""

    after: Floats
    before: Floats

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        change = self.after - self.before
        known = ~np.isnan(change)
        scale = np.abs(self.after[known]).max(initial=0)
        if not known.any() or np.ptp(change[known]) <= 1e-12 * scale:
            raise InputError(
                "The change from before= is the same in every row that has both measurements, so "
                "there is no effect to estimate. Check that it names the earlier measurement."
            )
        fit = Measured(change).fit(cohort, fitting)
        sample = fit.scores.sample
        means = {
            name: {
                when: sample.estimate_mean(np.nan_to_num(values), rows).to_dict()
                for when, values in (("before", self.before), ("after", self.after))
            }
            for arm, name in enumerate(cohort.arms)
            for rows in [known & (cohort.treatment == arm)]
        }
        return replace(fit, kind="change", ends=None, figures={"before_after": means})
