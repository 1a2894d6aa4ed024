#!/bin/bash
# Each of xz's threads has a block of input, a dictionary and a match finder of its own.
exec xz -T4 -6 <disk.img >/dev/null
