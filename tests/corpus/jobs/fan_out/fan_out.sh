#!/bin/bash
# A loop starts every sample in the background at once. Each needs 30 MiB; twelve need 360 MiB.
for sample in {1..12}; do
    perl -e 'my $index = "x"; $index x= 30 << 20; sleep 20' "$sample" &
    sleep 0.5
done
wait
