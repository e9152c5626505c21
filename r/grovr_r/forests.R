# Small helpers around grf's forests. The statistics are all grf's and policytree's.

# A boosted forest keeps its data in its first step.
first_step <- function(forest) {
  if (inherits(forest, "boosted_regression_forest")) forest[["forests"]][[1]] else forest
}

field <- function(forest, name) {
  value <- forest[[name]]
  if (is.null(value)) value <- first_step(forest)[[name]]
  if (is.data.frame(value)) as.matrix(value) else value
}

boosting_step <- function(forest, step) forest[["forests"]][[step]]

as_factor <- function(codes, levels) {
  structure(as.integer(codes) + 1L, levels = make.unique(levels), class = "factor")
}

undefined_nuisances <- function(forest) {
  Filter(function(name) !all(is.finite(forest[[name]])), c("Y.hat", "W.hat", "Z.hat"))
}

differing_fields <- function(one, other) {
  fields <- c(
    "X.orig", "Y.orig", "W.orig", "Z.orig", "D.orig", "sample.weights", "clusters",
    "equalize.cluster.weights", "failure.times", "horizon", "target", "_ci_group_size"
  )
  values <- function(forest, name) as.vector(field(forest, name))
  Filter(function(name) !identical(values(one, name), values(other, name)), fields)
}

forest_weights <- function(forest, newdata, num.threads = NULL) {
  weights <- grf::get_forest_weights(forest, newdata, num.threads)
  list(weights@x, weights@i, weights@p)
}

tree_nodes <- function(tree) {
  lapply(tree$nodes, function(node) c(node[names(node) != "leaf_stats"], as.list(node$leaf_stats)))
}

with_weights <- function(forest, weights, equalize) {
  forest[["sample.weights"]] <- weights
  forest[["equalize.cluster.weights"]] <- equalize
  forest
}

# A copy of one of grf's functions that finds these objects before grf's own.
overriding <- function(callee, ...) {
  environment(callee) <- list2env(list(...), parent = environment(callee))
  callee
}

# grf 2.6.1 hands its C++, which counts from 0, positions that count from 1, and coefficients
# for all the columns in place of the chosen ones.
ll_regression_forest <- overriding(grf::ll_regression_forest, do.call.rcpp = function(what, args) {
  columns <- args[["ll.split.variables"]]
  if (length(args[["overall.beta"]])) {
    data <- args[["train.matrix"]]
    design <- cbind(1, data[, columns, drop = FALSE])
    ridge <- diag(c(0, rep(args[["ll.split.lambda"]], length(columns))))
    target <- crossprod(design, data[, args[["outcome.index"]] + 1])
    args[["overall.beta"]] <- solve(crossprod(design) + ridge, target)
  }
  if (length(columns)) args[["ll.split.variables"]] <- columns - 1
  grf:::do.call.rcpp(what, args)
})

# grf's average from scores that are already known, since they can cost a forest of their own.
average <- function(forest, scores, subset = NULL, target.sample = "all", method = "AIPW") {
  average <- overriding(grf::average_treatment_effect, get_scores = function(...) scores)
  average(forest, target.sample, method, subset)
}

with_names <- function(forest, columns) {
  # R's predict() finds the forest's method only once grf is loaded.
  loadNamespace("grf")
  if (inherits(forest, "boosted_regression_forest")) {
    forest[["forests"]] <- lapply(forest[["forests"]], with_names, columns)
  } else {
    colnames(forest[["X.orig"]]) <- columns
  }
  forest
}

save <- function(forest, columns, notes, path) {
  connection <- gzfile(path, "wb", compression = 1)
  on.exit(close(connection))
  saveRDS(structure(with_names(forest, columns), grovr = notes), connection)
}

read <- function(path) suppressWarnings(readRDS(path))

# What Python needs to wrap a forest that was read from a file, or NULL if it is none.
describe <- function(forest, kinds) {
  kind <- intersect(class(forest), kinds)
  if (!length(kind) || !is.list(forest) || is.null(first_step(forest)[["X.orig"]])) {
    return(NULL)
  }
  X <- first_step(forest)[["X.orig"]]
  columns_of <- function(name) {
    values <- forest[[paste0(name, ".orig")]]
    if (is.null(colnames(values))) paste0(name, seq_len(NCOL(values))) else colnames(values)
  }
  labels <- switch(kind[1],
    multi_arm_causal_forest = list(outcomes = columns_of("Y"), arms = levels(forest$W.orig)),
    lm_forest = list(outcomes = columns_of("Y"), regressors = columns_of("W")),
    multi_regression_forest = list(outcomes = columns_of("Y")),
    probability_forest = list(classes = forest$class.names)
  )
  list(
    kind = kind, shape = dim(X), columns = colnames(X), labels = labels,
    seed = c(field(forest, "seed"), 0), notes = attr(forest, "grovr")
  )
}
