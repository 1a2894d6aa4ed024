# A grid of every gene and every cell is far larger than either list.
all_pairs <- function(genes, cells) data.table::CJ(gene = genes, cell = cells)
pairs <- all_pairs(seq_len(6000), seq_len(6000)) # the line to name: two columns of 137 MiB
print(nrow(pairs))
