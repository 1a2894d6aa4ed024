#!/bin/bash
# Nothing checks the status of the pipeline, so the job ends well with an empty result.
row=$(printf 'chr7\tpeak\t%0980d' 0)
yes "$row" | head -n 200000 |
    LC_ALL=C sort -S 1G -k1,1 >/dev/null
echo finished
