"""Out-of-sample predictions of outcomes, arms and drop-out from the covariates."""
