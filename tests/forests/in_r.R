# The fits of samples.py, in plain R. Reads and writes raw doubles in the working folder.

library(grf)
library(policytree)

read <- function(name, columns = 1) {
  values <- readBin(name, "double", 1e6)
  if (columns > 1) matrix(values, ncol = columns) else values
}
write <- function(name, values) writeBin(as.double(unlist(values)), paste0(name, ".out"))

X <- read("X", 4)
FULL <- read("FULL", 4)
colnames(X) <- colnames(FULL) <- letters[1:4]
Y2 <- read("Y2", 2)
colnames(Y2) <- c("first", "second")
for (name in c("Y", "W", "Z", "ARM", "DOSE", "TIME", "EVENT", "WEIGHTS", "CLUSTERS")) {
  assign(name, read(name))
}

plain <- function(forest, ...) forest(..., num.trees = 60, seed = 11)
design <- function(...) plain(..., sample.weights = WEIGHTS, clusters = CLUSTERS)
forests <- list(
  design(causal_forest, X, Y, W),
  design(multi_arm_causal_forest, X, Y2, factor(ARM)),
  design(causal_survival_forest, X, TIME, W, EVENT, horizon = 1.5),
  design(instrumental_forest, X, Y, W, Z),
  design(lm_forest, X, Y2, cbind(W1 = W, W2 = DOSE), gradient.weights = c(1, 0.5)),
  design(regression_forest, as.data.frame(X), Y),
  design(multi_regression_forest, X, Y2),
  # grf regresses on the column after each that is named.
  plain(
    ll_regression_forest, FULL, Y,
    enable.ll.split = TRUE, ll.split.variables = c(1, 3), ll.split.cutoff = 0
  ),
  design(boosted_regression_forest, X, Y, boost.steps = 2),
  design(probability_forest, X, factor(ARM)),
  plain(quantile_forest, X, Y, clusters = CLUSTERS, equalize.cluster.weights = TRUE),
  design(survival_forest, X, TIME, EVENT)
)
names(forests) <- vapply(forests, function(forest) class(forest)[1], "")

for (kind in names(forests)) {
  forest <- forests[[kind]]
  write(paste(kind, "oob"), predict(forest)$predictions)
  write(paste(kind, "new"), predict(forest, FULL[1:20, ])$predictions)
  write(paste(kind, "read"), predict(readRDS(paste0(kind, ".rds")), FULL[1:20, ])$predictions)
  saveRDS(forest, paste(kind, "from R.rds"), compress = FALSE)
}

for (kind in names(forests)[1:4]) {
  forest <- forests[[kind]]
  write(paste(kind, "ate"), average_treatment_effect(forest)[c("estimate", "std.err")])
  write(paste(kind, "scores"), get_scores(forest))
  write(paste(kind, "means"), conditional_means(forest))
}
for (kind in names(forests)[1:2]) write(paste(kind, "rewards"), double_robust_scores(forests[[kind]]))

forest <- forests$causal_forest
write("overlap", average_treatment_effect(forest, target.sample = "overlap"))
weighted <- plain(causal_forest, X, Y, W, sample.weights = WEIGHTS)
for (target in c("treated", "control")) write(target, average_treatment_effect(weighted, target))
write("subset", average_treatment_effect(forest, subset = FULL[, 1] > 0.5))
write("debiased", average_treatment_effect(forest, subset = 1:99, debiasing.weights = 4 * W - 2))
write("variance", predict(forest, X, estimate.variance = TRUE)$variance.estimates)
write("calibration", test_calibration(forest)[, ])
for (type in paste0("HC", 0:3)) {
  write(paste("clustered", type), best_linear_projection(forest, FULL, vcov.type = type)[, ])
  write(paste("single", type), test_calibration(plain(causal_forest, X, Y, W), type)[, ])
}
write("regression calibration", test_calibration(forests$regression_forest)[, ])
write("limits", confint(best_linear_projection(forest, FULL, target.sample = "overlap")))
write("projection", best_linear_projection(forest, X[, 1:2])[, ])
write("categories", best_linear_projection(forest, data.frame(factor(ARM)), vcov.type = "HC1")[, ])
write("importance", variable_importance(forest, decay.exponent = 1, max.depth = 3))
write("frequencies", split_frequencies(forest))
write("weights", as.matrix(get_forest_weights(forest, FULL[1:20, ])))
write("leaves", get_leaf_node(get_tree(forest, 3), X) - 1)
other <- causal_forest(
  X, Y, W,
  sample.weights = WEIGHTS, clusters = CLUSTERS, num.trees = 60, seed = 9000
)
write("merged", predict(merge_forests(list(forest, other)))$predictions)

simple <- plain(causal_forest, FULL, Y, W, W.hat = 0.5)
write("tmle", average_treatment_effect(simple, method = "TMLE"))
write("corrected", predict(simple, linear.correction.variables = c(1, 3))$predictions)
write("dose", average_treatment_effect(plain(causal_forest, X, Y, DOSE), num.trees.for.weights = 50))
write("own time", predict(
  forests$survival_forest,
  failure.times = TIME, prediction.times = "time", prediction.type = "Nelson-Aalen"
)$predictions)
set.seed(11)
write("tuned", predict(plain(
  regression_forest, X, Y,
  tune.parameters = c("min.node.size", "mtry"), tune.num.trees = 20, tune.num.reps = 20
))$predictions)
set.seed(4)
write("generated", generate_causal_data(50, 6, dgp = "ai2")[c("X", "Y", "W", "tau", "m", "e")])
set.seed(4)
write("generated survival", generate_causal_survival_data(20, 5, n.mc = 50, dgp = "type2")$cate)
