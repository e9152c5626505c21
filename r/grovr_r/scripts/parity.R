# The plain R side of `grovr parity`:   Rscript parity.R FOLDER [CHECK ...]
#
# It reads raw doubles from FOLDER/inputs, calls the R packages as their manuals do, and writes
# each check's numbers to FOLDER/outputs. It uses nothing else of grovr's. Each check has a twin
# of the same name in grovr/parity/cases.py.

library(grf)
library(policytree)
library(maq)

arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) {
  path <- file.path(arguments[1], "inputs", paste0(name, ".f64"))
  readBin(path, "double", file.size(path) / 8, endian = "little")
}

Y <- read("Y")
Y2 <- read("Y2")
W <- read("W")
Z <- read("Z")
dose <- read("dose")
arm <- factor(read("arm"))
time <- read("time")
event <- read("event")
weights <- read("weights")
clusters <- read("clusters")
complete <- cbind(read("x1"), read("x2"), read("x3"))
X <- cbind(complete, read("gappy"), outer(read("region"), 0:2, "==") + 0)
new <- seq(1, length(Y), by = 7) # Predicted as new data, these rows are not out-of-bag.
rewards <- cbind(Y, Y2, dose)

grow <- function(forest, ...) {
  set.seed(7)
  forest(..., num.trees = 100, seed = 7)
}
surveyed <- function(...) grow(..., sample.weights = weights, clusters = clusters)
predictions <- function(forest, ..., x = X) {
  c(predict(forest)$predictions, unlist(predict(forest, x[new, ], ...)))
}
with_variance <- function(...) predictions(..., estimate.variance = TRUE)
seeded <- function(value) {
  set.seed(7)
  value
}
rate_figures <- function(rate) c(rate$estimate, rate$std.err, rate$TOC$estimate, rate$TOC$std.err)
evalues <- function(table) c(table[2, 1], max(table[2, -1], na.rm = TRUE))
collected <- function(tree, x, Gamma) Gamma[cbind(seq_len(nrow(x)), predict(tree, x))]

delayedAssign("causal", surveyed(causal_forest, X, Y, W))
delayedAssign("plain", grow(causal_forest, complete, Y, W))
delayedAssign("multi_arm", surveyed(multi_arm_causal_forest, X, Y, arm))
delayedAssign("instrumental", surveyed(instrumental_forest, X, Y, W, Z))
delayedAssign("survival", surveyed(causal_survival_forest, X, time, W, event, horizon = 1))

# A column with gaps enters policytree twice, so that they can go either way.
filled <- cbind(replace(X, is.na(X), -Inf), replace(X[, 4], is.na(X[, 4]), Inf))

checks <- alist(
  causal_forest = with_variance(causal),
  multi_arm_causal_forest = with_variance(multi_arm),
  causal_survival_forest = with_variance(survival),
  instrumental_forest = with_variance(instrumental),
  lm_forest = with_variance(surveyed(lm_forest, X, Y, cbind(W, dose))),
  regression_forest = with_variance(surveyed(regression_forest, X, Y)),
  multi_regression_forest = predictions(surveyed(multi_regression_forest, X, cbind(Y, Y2))),
  ll_regression_forest = with_variance(
    grow(
      ll_regression_forest, complete, Y,
      clusters = clusters, enable.ll.split = TRUE, ll.split.variables = 1:2, ll.split.cutoff = 0
    ),
    x = complete
  ),
  boosted_regression_forest = predictions(
    surveyed(boosted_regression_forest, X, Y, boost.steps = 2)
  ),
  probability_forest = with_variance(surveyed(probability_forest, X, arm)),
  quantile_forest = predictions(grow(quantile_forest, X, Y, clusters = clusters)),
  survival_forest = {
    forest <- surveyed(survival_forest, X, time, event)
    c(predict(forest)$predictions, predict(forest, X[new, ], failure.times = 1:2 / 2)$predictions)
  },
  tuning = {
    forest <- grow(
      regression_forest, X, Y,
      tune.parameters = c("mtry", "min.node.size"), tune.num.reps = 20, tune.num.draws = 100
    )
    c(forest$tunable.params$mtry, forest$tunable.params$min.node.size, predictions(forest))
  },
  equalized_clusters = average_treatment_effect(
    grow(causal_forest, X, Y, W, clusters = clusters, equalize.cluster.weights = TRUE)
  ),
  average_treatment_effect = c(
    sapply(c("all", "overlap"), average_treatment_effect, forest = causal),
    sapply(c("treated", "control"), average_treatment_effect, forest = causal)["estimate", ],
    sapply(c("treated", "control"), average_treatment_effect, forest = plain),
    average_treatment_effect(causal, subset = X[, 1] > 0),
    average_treatment_effect(plain, method = "TMLE"),
    average_treatment_effect(grow(causal_forest, X, Y, dose), num.trees.for.weights = 50),
    average_treatment_effect(instrumental, num.trees.for.weights = 50),
    average_treatment_effect(survival),
    unlist(average_treatment_effect(multi_arm)[c("estimate", "std.err")])
  ),
  best_linear_projection = best_linear_projection(causal, complete)[, 1:4],
  test_calibration = test_calibration(causal)[, 1:4],
  get_scores = c(
    get_scores(causal), get_scores(multi_arm), get_scores(survival),
    get_scores(instrumental, num.trees.for.weights = 50)
  ),
  double_robust_scores = c(
    double_robust_scores(causal), double_robust_scores(multi_arm),
    double_robust_scores(survival)[, 2], get_scores(instrumental)
  ),
  native_scores = double_robust_scores(causal),
  conditional_means = c(conditional_means(causal), conditional_means(multi_arm)),
  get_forest_weights = as.matrix(get_forest_weights(causal, X[new, ])),
  get_tree = {
    tree <- get_tree(causal, 3)
    c(tree$drawn_samples, get_leaf_node(tree, X)) - 1
  },
  variable_importance = c(variable_importance(causal), split_frequencies(causal)),
  merge_forests = predictions(merge_forests(
    lapply(c(1000, 2000), function(seed) regression_forest(X, Y, num.trees = 50, seed = seed))
  )),
  data_generators = c(
    unlist(seeded(generate_causal_data(50, 5, dgp = "nw1"))[c("X", "Y", "W", "tau")]),
    unlist(seeded(generate_causal_survival_data(50, 5, n.mc = 100))[c("X", "Y", "D", "cate")])
  ),
  rank_average_treatment_effect = rate_figures(seeded(rank_average_treatment_effect(
    causal, complete[, 1:2], R = 50, subset = X[, 3] > -1
  ))),
  rank_average_treatment_effect_fit = rate_figures(seeded(rank_average_treatment_effect.fit(
    Y, round(X[, 1]), "QINI", q = 1:4 / 4, R = 50, sample.weights = weights, clusters = clusters
  ))),
  maq = {
    curve <- function(...) {
      maq(
        complete[, 1:2], cbind(time, 2), cbind(Y, Y2), ...,
        R = 50, sample.weights = weights, clusters = clusters
      )
    }
    targeted <- curve()
    baseline <- maq(
      X[, 3], 1, Y, R = 50, sample.weights = weights, clusters = clusters,
      target.with.covariates = FALSE
    )
    c(
      unlist(summary(targeted)[1:3]), average_gain(targeted, 0.3), predict(targeted, 0.3),
      difference_gain(targeted, baseline, 0.3), integrated_difference(targeted, baseline, 0.3),
      average_gain(scale_maq(curve(budget = 0.5), 10), 3)
    )
  },
  policy_tree = predict(policy_tree(complete, rewards * weights, min.node.size = 5), complete) - 1,
  hybrid_policy_tree = predict(hybrid_policy_tree(complete, rewards), complete) - 1,
  native_search = c(
    sapply(1:2, function(depth) {
      tree <- policy_tree(filled, rewards * weights, depth, min.node.size = 5)
      weighted.mean(collected(tree, filled, rewards), weights)
    }),
    mean(collected(policy_tree(complete[new, ], rewards[new, ], 3), complete[new, ], rewards[new, ]))
  ),
  evalues = suppressMessages(c(
    evalues(EValue::evalues.RR(0.8, 0.71, 0.91, true = 1.1)),
    evalues(EValue::evalues.OR(3.9, 1.8, 8.7, rare = FALSE)),
    evalues(EValue::evalues.HR(0.56, 0.46, 0.69, rare = FALSE)),
    evalues(EValue::evalues.MD(-0.5, 0.1, true = -0.1)),
    evalues(EValue::evalues.OLS(3, 0.5, sd = 10, delta = 2)),
    unlist(EValue::evalues.RD(60, 40, 30, 70, true = 0.05))
  )),
  native_evalue = suppressMessages(
    sapply(time, function(ratio) evalues(EValue::evalues.RR(ratio, ratio / 1.25, ratio * 1.25)))
  )
)

for (name in arguments[-1]) {
  path <- file.path(arguments[1], "outputs", paste0(name, ".f64"))
  writeBin(as.double(eval(checks[[name]])), path, endian = "little")
}
