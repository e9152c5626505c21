# ---- The people. `sampling` is how forests draw them, and `everyone` how means weigh them. ----

n <- length(W)
arms <- study$arms
in_arm <- outer(W, seq_len(arms) - 1, "==")
everyone <- data.frame(cluster = if (is.null(clusters)) seq_len(n) else clusters, weight = read("enrolled"))
by_row <- function(values) if (!is.null(values)) matrix(values, n)

grow <- function(grower, rows, ...) {
  weight <- weights[rows]
  equalize <- study$equalize_cluster_weights
  sizes <- if (equalize) table(clusters[rows])
  # grf cuts every cluster to the size of the smallest. Where that leaves too little, weights stand in.
  if (equalize && min(sizes) * length(sizes) < min(3 * sqrt(length(rows)), length(rows))) {
    weight <- 1 / ave(rows, clusters[rows], FUN = length)
    weight <- weight / mean(weight)
    equalize <- FALSE
  }
  if (!is.null(weight) && mean(weight) < 1e-6) weight <- weight * 2^-round(log2(mean(weight)))
  x <- X
  x[, colSums(!is.na(X[rows, , drop = FALSE])) == 0] <- 0
  forest <- grower(
    x[rows, , drop = FALSE], ...,
    num.trees = study$num_trees, sample.weights = weight, clusters = clusters[rows],
    equalize.cluster.weights = equalize, seed = study$seed
  )
  inside <- matrix(predict(forest)$predictions, length(rows))
  effects <- matrix(0, n, ncol(inside))
  effects[rows, ] <- inside
  if (length(rows) < n) effects[-rows, ] <- predict(forest, x[-rows, , drop = FALSE])$predictions
  list(forest = forest, effects = effects)
}

# ---- grf's forests, and each row's doubly robust score under each arm ----

scores_of <- function(outcome, part, Y, known, chances) {
  if (!outcome$method %in% c("causal_forest", "multi_arm_causal_forest")) {
    note(outcome, "Its scores are read from private/, and all that follows from them is recomputed.")
    return(list(scores = part("scores")))
  }
  if (!outcome$plain) {
    note(outcome, "Its nuisance estimates are read from private/; grf's forests are grown on them here.")
  }
  shares <- if (all(part("observed") == 1)) chances else chances / rowSums(chances)
  centre <- c(part("centre"))
  ate <- NULL
  if (outcome$plain) { # grf estimates its own nuisances, and gives its own average.
    rows <- which(known)
    grown <- grow(grf::causal_forest, rows, Y[rows], W[rows], W.hat = by_row(propensity)[rows, 2])
    centre[rows] <- grown$forest$Y.hat
    effects <- grown$effects
    ate <- c("ATE by plain grf" = grf::average_treatment_effect(grown$forest)[["estimate"]])
  } else if (outcome$method == "causal_forest") {
    effects <- sapply(seq_len(arms - 1), function(arm) {
      rows <- which(known & W %in% c(0, arm))
      grow(
        grf::causal_forest, rows, Y[rows], 1 * (W[rows] == arm),
        Y.hat = part("y_hat")[rows, arm], W.hat = part("w_hat")[rows, arm]
      )$effects
    })
  } else {
    rows <- which(known)
    effects <- grow(
      grf::multi_arm_causal_forest, rows, Y[rows], factor(W[rows]),
      Y.hat = centre[rows], W.hat = shares[rows, ]
    )$effects
  }
  trust <- c(part("forest_share"))
  effects <- trust * effects + (1 - trust) * part("model_effects")
  means <- centre - rowSums(shares[, -1, drop = FALSE] * effects) + cbind(0, effects)
  residuals <- ifelse(known, Y - rowSums(means * in_arm), 0)
  list(scores = means + in_arm * residuals / chances, ate = ate)
}

# ---- Average effects, with E-values, compliers, subgroups and balance ----

effects_of <- function(outcome, part, scores, sample, arm) {
  effect <- scores[, arm + 1] - scores[, 1]
  ate <- mean_of(effect, sample)
  found <- with_error("ATE", ate)
  means <- colSums(scores[, c(1, arm + 1)] * sample$weight) / sum(sample$weight)
  found <- c(found, "mean of control" = means[1], "mean of arm" = means[2])
  # The interval's limits allow for skew and unequal clusters, and are taken as reported.
  limits <- unlist(outcome$limits[[arm]])
  if (!requireNamespace("EValue", quietly = TRUE)) {
    note(outcome, "EValue is not installed, so the E-values were not recomputed.")
  } else if (is.null(outcome$no_event)) {
    found <- c(found, evalues(exp(0.91 * c(ate$estimate, limits) / outcome$sd)))
  } else if (length(limits)) {
    found <- c(found, evalues(c((means[2] - outcome$no_event) / (means[1] - outcome$no_event), limits)))
  }
  if (!is.null(received <- part("received"))) {
    both <- sample$weight * c(part("received_covered"))
    complied <- weighted.mean(received[, arm + 1] - received[, 1], both)
    found <- c(found, "effect on compliers" = weighted.mean(effect, both) / complied)
  }
  groups <- part("groups")
  for (column in seq_len(NCOL(groups) * !is.null(groups))) {
    for (group in sort(unique(groups[, column]))) {
      within <- replace(sample, "weight", sample$weight * (groups[, column] %in% group))
      found <- c(found, with_error(sprintf("subgroup %d.%d", column, group), mean_of(effect, within)))
    }
  }
  if (arms > 2) names(found) <- sprintf("%s, arm %d", names(found), arm)
  found
}

balance_of <- function(outcome) {
  chance <- rowSums(by_row(read("assigned")) * in_arm)
  weighted <- ifelse(chance > 0, everyone$weight / chance, 0)
  found <- sapply(outcome$balance, function(entry) {
    x <- X[, match(entry$covariate, read_names("columns.txt", ncol(X)))]
    moments <- function(weight, arm) {
      rows <- !is.na(x) & W == arm
      found <- cov.wt(cbind(x[rows]), weight[rows] / sum(weight[rows]))
      c(found$center, found$cov)
    }
    sd <- sqrt((moments(everyone$weight, entry$arm)[2] + moments(everyone$weight, 0)[2]) / 2)
    (moments(weighted, entry$arm)[1] - moments(weighted, 0)[1]) / sd
  })
  setNames(unlist(found), sprintf("balance %d", seq_along(found)))
}

# ---- The rule: what the judged actions gain, over every order of the folds ----

# `contrast` holds chances of each arm less a rival's, by row and arm, for each order.
judged_mean <- function(contrast, rewards, steps, sample, offsets = 0) {
  mean_by <- function(chances, step, rewards) {
    mean_of(rowSums(chances * rewards), replace(sample, "weight", sample$weight * step))
  }
  pooled <- Reduce(`+`, Map(`*`, contrast, asplit(steps, 2) |> lapply(c))) / pmax(rowSums(steps), 1)
  whole <- mean_by(pooled, rowMeans(steps), rewards - offsets)
  variances <- sapply(seq_along(contrast), function(order) {
    found <- mean_by(contrast[[order]], steps[, order], rewards - offsets)
    found$std_err^2 - (found$estimate - whole$estimate)^2
  })
  variance <- weighted.mean(variances, colSums(sample$weight * steps))
  estimate <- mean_by(pooled, rowMeans(steps), rewards)$estimate
  list(estimate = estimate, std_err = sqrt(max(variance, whole$std_err^2)))
}

check_rule <- function(outcome, part, scores, sample) {
  policy <- outcome$policy
  rewards <- if (outcome$lower_is_better) -scores else scores
  if (!is.null(part("costs"))) rewards <- rewards - part("costs")
  steps <- part("steps")
  by_order <- function(wide) lapply(seq_len(ncol(steps)) - 1, function(o) wide[, o * arms + 1:arms])
  judged <- by_order(part("judged"))
  gain <- function(name, contrast, ...) {
    with_error(paste("gain over", name), judged_mean(contrast, rewards, steps, sample, ...))
  }
  less <- function(rival) lapply(judged, `-`, rival)
  for_all <- function(arm) matrix(seq_len(arms) == arm, n, arms, TRUE)
  best <- 1 + which.max(colSums(rewards * sample$weight)[-1])
  seen <- rowSums(steps) > 0
  means <- matrix(colSums(rewards * sample$weight * seen) / sum(sample$weight * seen), n, arms, TRUE)
  at_random <- lapply(seq_along(judged), function(order) {
    fold <- factor(steps[, order])
    shares <- rowsum(judged[[order]] * sample$weight, fold) / c(rowsum(sample$weight, fold))
    judged[[order]] - replace(shares, is.na(shares), 0)[as.integer(fold), ]
  })
  printed <- chances_of(policy$rule, cbind(part("rule_columns"), numeric(n)), arms)
  found <- c(
    "share treated" = weighted.mean(1 - printed[, 1], everyone$weight * seen),
    with_error("value", judged_mean(judged, rewards, steps, sample)),
    gain("treat_none", less(for_all(1))),
    gain("treat_all", less(for_all(best))),
    gain("random", at_random, means)
  )
  if (!is.null(today <- by_row(read("current")))) found <- c(found, gain("current", less(today)))
  if (!is.null(part("lottery"))) {
    found <- c(found, gain("lottery", by_order(part("lottery")), part("lottery_offsets")))
  }
  # The search saw smoothed rewards, and bands of the columns that explain most of them.
  seen <- part("smoothed")
  rows <- which(seen[, 1] > 0)
  smoothed <- seen[rows, 1 + 1:arms]
  bands <- seen[rows, -(1:(arms + 1)), drop = FALSE]
  reward <- weighted.mean(rowSums(printed[rows, ] * smoothed), seen[rows, 1])
  c(found, "training reward" = reward, check_search(outcome, bands, smoothed, seen[rows, 1]))
}

recompute <- function(outcome) {
  part <- function(name) by_row(read(sprintf("%d-%s", outcome$number, name)))
  Y <- c(part("values"))
  sample <- replace(everyone, "weight", c(part("weights")))
  known <- sample$weight > 0 & !is.na(Y)
  fit <- scores_of(outcome, part, Y, known, part("propensities") * part("observed"))
  sd <- sqrt(cov.wt(cbind(Y[known]), sample$weight[known] / sum(sample$weight[known]))$cov[1])
  effects <- lapply(seq_len(arms - 1), function(arm) effects_of(outcome, part, fit$scores, sample, arm))
  found <- c(fit$ate, SD = sd, unlist(effects), if (length(outcome$balance)) balance_of(outcome))
  if (is.null(outcome$policy)) found else c(found, check_rule(outcome, part, fit$scores, sample))
}
