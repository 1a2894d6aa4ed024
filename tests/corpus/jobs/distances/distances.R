# Clustering takes all pairwise distances, which grow with the square of the number of cells.
load_cells <- function(count) matrix(runif(count * 2), ncol = 2)
cluster <- function(cells) {
    distances <- dist(cells) # the line to name: 309 MiB
    hclust(distances) # the line to name, once it has copied them
}
tree <- cluster(load_cells(9000))
print(length(tree$height))
