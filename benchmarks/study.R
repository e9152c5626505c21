# grf's bare fits for a study, on all cores: Rscript study.R DATA
# One forest for the propensity, then a causal forest for each outcome. It prints the seconds.
library(grf)
data <- read.csv(commandArgs(trailingOnly = TRUE)[1])
X <- as.matrix(data[startsWith(names(data), "x")])
timed <- function(work) system.time(work)[["elapsed"]]

seconds <- timed(
  W.hat <- predict(regression_forest(X, data$w, num.trees = 500, ci.group.size = 1, seed = 1))$predictions
)
for (Y in data[startsWith(names(data), "y")]) {
  seconds <- seconds + timed(causal_forest(X, Y, data$w, W.hat = W.hat, seed = 1))
}
cat(seconds, "\n")
