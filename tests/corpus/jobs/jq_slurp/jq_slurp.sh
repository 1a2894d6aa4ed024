#!/bin/bash
# With --slurp, jq parses all of its standard input before it runs the filter. A point takes six bytes
# as text, and hundreds as an array.
set -e
jq --slurp 'map(.points | length) | add' <tracks.jsonl # the line to name
echo counted
