#!/bin/bash
# Given a number of reads and not a fraction, seqtk holds the whole sample until its input ends.
set -e
reads=14000
seqtk sample -s 11 reads.fastq.gz "$reads" >/dev/null # the line to name
echo "sampled $reads reads"
