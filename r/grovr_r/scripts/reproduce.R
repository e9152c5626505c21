# Recomputes a grovr study in plain R, and prints each figure beside the one that was reported.
#
#   Rscript reproduce.R [STUDY_FOLDER [OUTPUT_FOLDER]]     or     grovr parity STUDY_FOLDER
#
# It needs grf, and uses policytree and EValue where they are installed. Its inputs are the raw
# doubles in private/r/: a forest changes with the last bit of its data, so text will not do.

# ---- What the study did and reported. Thresholds are in hexadecimal, which R reads exactly. ----

study <- NULL

# ---- The inputs: a row for each person, with NaN for missing ----

arguments <- commandArgs(trailingOnly = TRUE)
inputs <- file.path(c(arguments, ".")[1], "private", "r")
output <- arguments[2]
if (!dir.exists(inputs)) stop("There is no ", inputs, ". Give the study's folder.")

read <- function(name) {
  path <- Filter(file.exists, file.path(inputs, paste0(name, c(".f64", ".f64.gz"))))
  if (length(path) == 0) {
    return(NULL)
  }
  file <- gzfile(path[1], "rb")
  on.exit(close(file))
  parts <- list()
  while (length(part <- readBin(file, "double", 1e6, endian = "little"))) parts <- c(parts, list(part))
  as.numeric(unlist(parts))
}

read_names <- function(name, count) {
  names <- readBin(file.path(inputs, name), "character", count)
  Encoding(names) <- "UTF-8"
  names
}

W <- read("treatment")
X <- matrix(read("covariates"), length(W))
weights <- read("weights")
clusters <- read("clusters")
propensity <- read("propensity") # NULL unless it is known.

# A weighted mean with its cluster-robust (CR2) standard error.
mean_of <- function(values, sample) {
  share <- sample$weight / sum(sample$weight)
  estimate <- sum(share * values)
  leverage <- rowsum(share, sample$cluster)
  influence <- rowsum(share * (values - estimate), sample$cluster) / sqrt(1 - leverage)
  list(estimate = estimate, std_err = sqrt(sum(influence^2)), influence = influence)
}

with_error <- function(name, found) {
  setNames(c(found[["estimate"]], found[[2]]), c(name, paste(name, "SE")))
}

note <- function(outcome, text) {
  writeLines(strwrap(text))
  if (!is.na(output)) {
    write(text, file.path(output, sprintf("notes-%d", outcome$number)), append = TRUE)
  }
  NULL
}

evalues <- function(ratios) {
  ratios <- pmin(pmax(ratios, exp(-300)), exp(300))
  found <- suppressMessages(EValue::evalues.RR(ratios[1], ratios[2], ratios[3]))["E-values", ]
  c("E-value" = found[["point"]], "E-value of limit" = max(found[-1], na.rm = TRUE))
}

# Each row's chance of each arm under a rule. The control is arm 0.
chances_of <- function(node, x, arms) {
  if (is.null(node$column)) {
    lots <- node$chance * (seq_len(arms) - 1 == node$action)
    return(matrix(lots + (1 - node$chance) * (seq_len(arms) - 1 == node$otherwise), nrow(x), arms, TRUE))
  }
  values <- x[, node$column]
  left <- ifelse(is.na(values), node$missing_left, values <= node$threshold)
  left * chances_of(node$left, x, arms) + (!left) * chances_of(node$right, x, arms)
}

# ---- Is it the best rule on the training rows? Trees can tie, so their rewards are compared. ----

# policytree refuses NaN. A column with gaps enters twice, so that they can go either way.
without_gaps <- function(x) {
  twice <- x[, colSums(is.na(x)) > 0, drop = FALSE]
  cbind(replace(x, is.na(x), -Inf), replace(twice, is.na(twice), Inf))
}

best_reward <- function(x, rewards, weight, depth, min_node_size) {
  x <- without_gaps(x)
  tree <- policytree::policy_tree(
    x, rewards * weight, depth, min.node.size = min_node_size, verbose = FALSE
  )
  weighted.mean(rewards[cbind(seq_len(nrow(x)), predict(tree, x))], weight)
}

# All rows, or as many evenly spaced ones as policytree searches in about `study$most_seconds`.
affordable_rows <- function(x, depth) {
  x <- without_gaps(x)
  rows <- seq_len(nrow(x))
  while (depth > 1 && length(rows) > 1) {
    splits <- sum(apply(x[rows, , drop = FALSE], 2, function(values) length(unique(values))))
    if (length(rows) * (4e-9 * splits + 2e-6 * ncol(x)) * ncol(x) <= study$most_seconds) break
    rows <- round(seq(1, nrow(x), length.out = floor(0.8 * length(rows))))
  }
  rows
}

check_search <- function(outcome, x, rewards, weight) {
  policy <- outcome$policy
  if (!is.null(policy$unsearchable)) {
    return(note(outcome, policy$unsearchable))
  }
  if (!requireNamespace("policytree", quietly = TRUE)) {
    return(note(outcome, "policytree is not installed, so the search was not repeated."))
  }
  rows <- affordable_rows(x, policy$depth)
  if (length(rows) == nrow(x)) {
    best <- best_reward(x, rewards, weight, policy$depth, policy$min_node_size)
    return(c("policytree's best training reward" = best))
  }
  if (length(rows) < 50) {
    return(note(outcome, "There are too many columns for policytree to repeat the search."))
  }
  size <- ceiling(policy$min_node_size * length(rows) / nrow(x))
  part <- cbind(weight, rewards, x)[rows, ]
  best <- best_reward(x[rows, , drop = FALSE], rewards[rows, ], weight[rows], policy$depth, size)
  if (!is.na(output)) {
    path <- file.path(output, sprintf("subsample-%d.f64", outcome$number))
    writeBin(c(best, size, length(rows), part), path, endian = "little")
  }
  note(outcome, sprintf(paste(
    "policytree would be slow on all %d training rows, so it searched %d evenly spaced ones,",
    "with leaves of %d or more. `grovr parity` compares its reward there, %.10g, with the",
    "native search's."
  ), nrow(x), length(rows), size, best))
}

recompute <- NULL

# ---- Each outcome in turn ----

for (outcome in study$outcomes) {
  cat("\n", encodeString(outcome$name), "\n", sep = "")
  found <- recompute(outcome)
  found <- found[names(found) %in% names(outcome$reported)]
  reported <- unlist(outcome$reported)[names(found)]
  print(data.frame(recomputed = found, reported, difference = signif(found - reported, 2)))
  if (!is.na(output)) {
    path <- file.path(output, sprintf("figures-%d", outcome$number))
    writeLines(sprintf("%.17g %s", found, names(found)), path)
  }
}
