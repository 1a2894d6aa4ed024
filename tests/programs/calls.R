# Allocates 40 MiB in the way that its argument names, and keeps it.
if (!exists("scenario")) scenario <- commandArgs(trailingOnly = TRUE)[1]
numbers <- 5 * 2^20
hold <- function() numeric(numbers) # site: hold
cluster <- function(cells) dist(cells)
pass_on <- function(value) identity(value)
repeatedly <- function() {
    for (round in 1:3)
        size <- round
    kept <- hold() # site: compiled
    kept
}
# What follows must not hide the end of a statement: ( { " `
awkward <- c("\" ( #", '\\', r"-[ ]" { ]-", `(`(1), 5 %% 2)

if (scenario == "nested") kept <- cluster(matrix(runif(3239 * 2), ncol = 2)) # site: nested
if (scenario == "argument") kept <- pass_on(hold()) # site: argument
if (scenario == "plain") kept <- (seq_len(numbers) + 0L) * 2 # site: plain
if (scenario == "lines") # site: lines
    kept <-
        list(1,
             hold())
each <- function(index) {
    kept <<- hold()
    file.create(paste0("holding-", index))
    while (!file.exists("go")) Sys.sleep(0.05)
}
if (scenario == "workers") invisible(parallel::mclapply(1:2, each, mc.cores = 2)) # site: workers
if (scenario == "table") kept <- data.table::CJ(1:2048, 1:2560) # site: table
if (scenario == "refused") { # site: refused
    numbers <- 2^30
    hold()
}
if (scenario == "compiled") kept <- repeatedly() # site: calls-compiled
if (scenario == "sourced") { # site: sourced
    scenario <- "compiled"
    source(commandArgs(trailingOnly = TRUE)[2], keep.source = TRUE)
}
