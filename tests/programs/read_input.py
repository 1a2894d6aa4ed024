"""read_input.py FILE...: keeps three bytes for each that it reads."""
import os
import sys
import time

kept = []
for name in sys.argv[1:]:
    with open(name, "rb") as file:
        while piece := file.read(1 << 16):
            kept.append(piece * 3)
            time.sleep(0.002)
            if sum(map(len, kept)) > 90 << 20:
                with open("ready", "w") as ready:
                    print(os.getpid(), file=ready)
                time.sleep(600)
