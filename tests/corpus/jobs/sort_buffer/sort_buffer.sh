#!/bin/bash
# A pipeline whose sort sizes its buffer from the node's RAM, and not from the job's limit.
# With -S 30M the same input needs about 40 MiB.
row=$(printf 'chr7\tpeak\t%0180d' 0)
yes "$row" | head -n 2000000 | LC_ALL=C sort -S 80% -T . -k1,1 | wc -l
