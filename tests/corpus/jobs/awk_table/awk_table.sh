#!/bin/bash
# A join in awk keeps the whole of its first file in a table.
export LC_ALL=C
zcat sequences.tsv.gz | gawk -F '\t' '{ sequence[$1] = $2 } END { print length(sequence) }'
