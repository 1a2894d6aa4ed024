# Each of mclapply's workers draws all of its resamples at once.
resample <- function(seed) {
    draws <- rep(seed + 0.5, 8e6) # 61 MiB
    Sys.sleep(8)
    draws[1]
}
means <- parallel::mclapply(1:4, resample, mc.cores = 4) # the line to name
print(length(means))
