# Saves one table in the forms that R users keep. Doubles arrive as raw bytes, so exactly.
folder <- commandArgs(TRUE)[1]
plain <- read.csv(file.path(folder, "clean.csv"), na.strings = "", encoding = "UTF-8")
plain$y <- readBin(file.path(folder, "y.bin"), "double", nrow(plain))
plain$net_income <- readBin(file.path(folder, "net_income.bin"), "double", nrow(plain))
plain$net_income[is.nan(plain$net_income)] <- NA
plain$urban <- as.logical(plain$urban)
plain$joined <- as.Date(plain$joined)
save_as <- function(table, name, ...) saveRDS(table, file.path(folder, paste0(name, ".rds")), ...)

save_as(plain, "plain")
save_as(plain, "unpacked", compress = FALSE)
save_as(tibble::as_tibble(plain), "tibble", compress = "xz")

factors <- transform(plain, region = factor(region), school = factor(school), w = w == 1)
factors$joined <- as.POSIXct(plain$joined, tz = "UTC")
rownames(factors) <- paste0("person", seq_len(nrow(plain)))
save_as(factors, "factors", version = 2)

# The attributes that haven gives to a column from Stata or SPSS.
labelled <- plain
labels <- c(1, 2, 3, 9)
names(labels) <- c(plain$region[1:3], "Refused")
codes <- unname(labels[plain$region])
codes[is.na(codes)] <- 9
labelled$region <- structure(codes, labels = labels, na_values = 9, label = "Region",
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
attr(labelled$age, "label") <- "Age in years"
save_as(labelled, "labelled")

odd <- data.frame(
  position = 1:3, count = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE),
  grade = factor(c("high", NA, "low"), c("low", "high"), ordered = TRUE),
  dirty = factor(c("1.5", "2", "oops")), wait = as.difftime(c(12, 36, NA), units = "hours")
)
odd$local <- as.POSIXlt(c("2024-01-01 00:30", NA, "2024-07-01 12:00"), tz = "Pacific/Auckland")
odd$same <- as.POSIXct(odd$local)
odd$wide <- structure(c(1, 950, 2), na_range = c(900, Inf),
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
odd$nested <- list(1, 1:2, "a")
odd$scaled <- scale(c(1, 2, 3))
save_as(odd, "odd")
save_as(list(1, 2), "list")
writeLines(as.character(as.integer(factor(plain$school))), file.path(folder, "clusters.txt"))
