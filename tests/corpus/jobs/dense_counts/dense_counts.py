"""A sparse matrix of counts takes a few MiB. It is made dense so that its columns can be centred."""
import numpy as np
from scipy import sparse

CELLS, GENES, EXPRESSED = 3200, 8000, 40

genes = (np.arange(CELLS)[:, None] % 200 + np.arange(EXPRESSED) * 200).ravel()
counts = sparse.csr_matrix((np.ones(genes.size), genes, np.arange(CELLS + 1) * EXPRESSED), (CELLS, GENES))
means = np.asarray(counts.mean(axis=0))
dense = counts.toarray()  # the line to name
dense -= means
print(dense[0, :3])
