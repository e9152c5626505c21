# A study in format 1: plain grf on the rows that have the outcome, and one split for its rule.

held_out <- read("held_out") == 1
rule_X <- if (study$rules_use_covariates) X else matrix(read("rule_covariates"), length(W))
rule_columns <- read_names("rule_columns.txt", ncol(rule_X))

grow_forest <- function(Y, rows) {
  grf::causal_forest(
    X[rows, , drop = FALSE], Y[rows], W[rows],
    W.hat = propensity[rows], num.trees = study$num_trees, sample.weights = weights[rows],
    clusters = clusters[rows], equalize.cluster.weights = study$equalize_cluster_weights,
    seed = study$seed
  )
}

scores_of <- function(forest) {
  effect <- predict(forest)$predictions
  control <- forest$Y.hat - forest$W.hat * effect
  treated <- forest$Y.hat + (1 - forest$W.hat) * effect
  cbind(
    control + (forest$Y.orig - control) * (1 - forest$W.orig) / (1 - forest$W.hat),
    treated + (forest$Y.orig - treated) * forest$W.orig / forest$W.hat
  )
}

sample_of <- function(rows) {
  cluster <- if (is.null(clusters)) rows else clusters[rows]
  weight <- if (is.null(weights)) rep(1, length(rows)) else weights[rows]
  if (study$equalize_cluster_weights) weight <- 1 / ave(weight, cluster, FUN = length)
  data.frame(cluster, weight)
}

z <- c(0, -1, 1) * qnorm((1 + study$adjusted_level) / 2)

evalues_of <- function(outcome, Y, ate, sd, scores, sample) {
  if (outcome$binary) {
    risks <- (scores - min(Y)) / (max(Y) - min(Y))
    control <- mean_of(risks[, 1], sample)
    treated <- mean_of(risks[, 2], sample)
    influence <- treated$influence / treated$estimate - control$influence / control$estimate
    log_ratios <- log(treated$estimate / control$estimate) + z * sqrt(sum(influence^2))
  } else {
    log_ratios <- 0.91 * (ate[["estimate"]] + z * ate[["std.err"]]) / sd
  }
  evalues(exp(log_ratios))
}

held_out_values <- function(treated, rewards, sample) {
  effect <- rewards[, 2] - rewards[, 1]
  share <- weighted.mean(treated, sample$weight)
  covariance <- (treated - share) * (effect - weighted.mean(effect, sample$weight))
  c(
    "share treated" = share,
    with_error("value", mean_of(rewards[, 1] + treated * effect, sample)),
    with_error("gain over treat_none", mean_of(treated * effect, sample)),
    with_error("gain over treat_all", mean_of((treated - 1) * effect, sample)),
    with_error("gain over random", mean_of(covariance, sample))
  )
}

check_rule <- function(outcome, rows, scores, sample) {
  rewards <- if (outcome$lower_is_better) -scores else scores
  rewards[, 2] <- rewards[, 2] - read(sprintf("cost-%d", outcome$number))[rows]
  columns <- match(make.unique(as.character(outcome$policy$columns)), make.unique(rule_columns))
  x <- rule_X[rows, columns, drop = FALSE]
  treated <- chances_of(outcome$policy$rule, x, 2)[, 2]
  test <- held_out[rows]
  train <- which(!test & sample$weight > 0) # A row of no weight does not fill a leaf.
  weight <- sample$weight[train]
  c(
    held_out_values(treated[test], rewards[test, ], sample[test, ]),
    "training share treated" = weighted.mean(treated[train], weight),
    "training reward" = weighted.mean(rewards[cbind(train, treated[train] + 1)], weight),
    check_search(outcome, x[train, , drop = FALSE], rewards[train, ], weight)
  )
}

recompute <- function(outcome) {
  Y <- read(sprintf("outcome-%d", outcome$number))
  rows <- which(!is.na(Y))
  forest <- grow_forest(Y, rows)
  ate <- grf::average_treatment_effect(forest)
  scores <- scores_of(forest)
  rm(forest)
  sample <- sample_of(rows)
  sd <- sqrt(cov.wt(cbind(Y[rows]), sample$weight / sum(sample$weight))$cov[1])
  limits <- ate[["estimate"]] + z[-1] * ate[["std.err"]]
  found <- c(with_error("ATE", ate), "ATE low" = limits[1], "ATE high" = limits[2], SD = sd)
  if (!requireNamespace("EValue", quietly = TRUE)) {
    note(outcome, "EValue is not installed, so the E-values were not recomputed.")
  } else if ("E-value" %in% names(outcome$reported)) {
    found <- c(found, evalues_of(outcome, Y[rows], ate, sd, scores, sample))
  }
  if (!is.null(outcome$policy)) found <- c(found, check_rule(outcome, rows, scores, sample))
  found
}
