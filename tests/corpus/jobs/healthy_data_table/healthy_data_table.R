# A table gains a column for each scenario, by reference. Use climbs in steps to the end, but it fits.
library(data.table)
setDTthreads(1)
loans <- data.table(balance = rep(1000, 2e6))
for (scenario in 1:9) {
    loans[, paste0("scenario", scenario) := balance * (1 + scenario / 100)]
    Sys.sleep(0.3)
}
print(dim(loans))
Sys.sleep(1)
