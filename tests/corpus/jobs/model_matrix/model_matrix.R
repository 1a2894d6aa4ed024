# A regression with an effect for each clinic. The design matrix has a dense column for each of them.
visits <- data.frame(age = runif(50000, 20, 90), clinic = factor(rep_len(1:500, 50000)))
design <- model.matrix(~ age + clinic, visits) # the line to name
print(dim(design))
