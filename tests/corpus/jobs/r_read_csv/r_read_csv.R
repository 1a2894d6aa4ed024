# read.csv is not told the number of rows, so it doubles its columns as it reads.
counts <- read.csv("counts.csv", colClasses = "numeric") # the line to name
print(dim(counts))
