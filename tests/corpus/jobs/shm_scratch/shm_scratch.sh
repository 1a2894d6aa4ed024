#!/bin/bash
# The inputs are unpacked into /dev/shm for speed, and then merged. With scratch on a disk, the job
# needs a few MiB.
set -e
scratch=/dev/shm/merge-lanes
trap 'rm -rf "$scratch"' EXIT
rm -rf "$scratch"
mkdir "$scratch"
for lane in lane*.tsv.zst; do
    zstd -q -d "$lane" -o "$scratch/${lane%.zst}"
    sleep 0.5
done
LC_ALL=C sort --merge "$scratch"/*.tsv >/dev/null
