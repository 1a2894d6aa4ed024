# Clustering takes all pairwise distances, which grow with the square of the number of cells.
load_cells <- function(count) matrix(runif(count * 2), ncol = 2)
cluster <- function(cells) {
    distances <- dist(cells) # 309 MiB
    hclust(distances) # copies them
}
tree <- cluster(load_cells(9000)) # the line to name
print(length(tree$height))
