# grf's own R functions, run on trees that Python grows. Only the calls to grf's C++ are replaced.
#
# Such a forest has the number `_native`, by which Python knows its trees, in place of the trees.

state <- new.env()
connect <- function(ask) state$ask <- ask

ask <- function(request, arguments) {
  answer <- state$ask(request, arguments)
  if (isFALSE(answer)) stop("the native engine stopped")
  answer
}

original <- asNamespace("grf")
copies <- new.env(parent = original)
for (name in ls(original, pattern = "_forest$|^variable_importance$|^split_frequencies$")) {
  copies[[name]] <- `environment<-`(original[[name]], copies)
}

replace_binding <- function(name, is_native) {
  binding <- original[[name]]
  copies[[name]] <- function(...) {
    arguments <- as.list(match.call(binding, as.call(list(binding, ...))))[-1]
    if (!is_native(arguments)) {
      return(binding(...))
    }
    arguments$native <- arguments[["forest_object"]][["_native"]]
    arguments$forest_object <- NULL
    # Python has the training rows, but a causal survival forest changes them before it predicts.
    if (!endsWith(name, "_train") && !startsWith(name, "survival")) arguments$train_matrix <- NULL
    ask(name, c(arguments, tuning = isTRUE(state$tuning)))
  }
}

has_native_trees <- function(arguments) !is.null(arguments[["forest_object"]][["_native"]])
kinds <- c("regression", "causal", "instrumental", "probability", "survival", "causal_survival")
for (kind in c(kinds, "multi_regression")) {
  replace_binding(paste0(kind, "_train"), function(given) length(given[["outcome_index"]]) <= 1)
  for (verb in c("_predict", "_predict_oob")) replace_binding(paste0(kind, verb), has_native_trees)
}
replace_binding("compute_split_frequencies", has_native_trees)

copies$tune_forest <- function(...) {
  state$tuning <- TRUE
  on.exit(state$tuning <- FALSE)
  original$tune_forest(...)
}
list2env(as.list(copies), environment())

steps_of <- function(forest) if (is.null(forest[["forests"]])) list(forest) else forest[["forests"]]
native_numbers <- function(forest) as.numeric(unlist(lapply(steps_of(forest), `[[`, "_native")))

# Sets or, for a NULL, removes each field.
with_fields <- function(forest, fields) {
  for (name in names(fields)) forest[[name]] <- fields[[name]]
  forest
}

# Consecutive pieces of a vector, of these lengths.
pieces <- function(values, lengths) {
  levels <- as.character(seq_along(lengths))
  unname(split(values, structure(rep.int(seq_along(lengths), lengths), levels = levels, class = "factor")))
}

# grf's lists for some trees, from vectors that run through all their nodes.
tree_lists <- function(flat) {
  by_tree <- function(values) pieces(values, flat$sizes)
  values <- lapply(flat$sizes, function(size) list())
  if (length(flat$value_counts)) values <- by_tree(pieces(flat$values, flat$value_counts))
  list(
    `_root_nodes` = as.list(flat$roots),
    `_child_nodes` = Map(list, by_tree(flat$left), by_tree(flat$right)),
    `_leaf_samples` = by_tree(pieces(flat$members, flat$member_counts)),
    `_split_vars` = by_tree(flat$columns),
    `_split_values` = by_tree(flat$thresholds),
    `_drawn_samples` = pieces(flat$drawn, flat$drawn_counts),
    `_send_missing_left` = by_tree(flat$missing_left),
    `_pv_values` = values
  )
}

with_trees <- function(forest, parts) {
  trees <- lapply(stats::setNames(nm = names(parts[[1]])), function(name) {
    do.call(c, lapply(parts, `[[`, name))
  })
  at <- match("_native", names(forest))
  fields <- unclass(forest)
  structure(c(fields[seq_len(at - 1)], trees, fields[-seq_len(at)]), class = class(forest))
}

# Every number in a nest of lists.
numbers <- function(nest) {
  flat <- rapply(nest, function(part) if (!is.character(part)) as.numeric(part), how = "list")
  unlist(flat, use.names = FALSE)
}
