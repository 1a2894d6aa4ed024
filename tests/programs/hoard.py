"""hoard.py arrays|joined|objects|threads [MIB [PAUSE_S]]: keeps what it makes."""
import json
import sys
import threading
import time

total = int(sys.argv[2]) if len(sys.argv) > 2 else 40
pause = float(sys.argv[3]) if len(sys.argv) > 3 else 0
kept = []


def arrays():
    import numpy

    for _ in range(total):
        kept.append(numpy.ones(1 << 17))  # site: arrays
        time.sleep(pause)


def joined():
    import numpy

    kept.append(numpy.concatenate([numpy.ones(1 << 17)] * total))  # site: joined


def größe():
    text = json.dumps([[index + 0.5] for index in range(10000)])
    for _ in range(total):
        kept.append(
            json.loads(text)  # site: objects
        )
        time.sleep(pause)


def blocks():
    for _ in range(total):
        yield bytearray(b"x") * (1 << 20)  # site: threads


def threads():
    worker = threading.Thread(target=lambda: kept.extend(blocks()))
    worker.start()
    worker.join()


{"arrays": arrays, "joined": joined, "objects": größe, "threads": threads}[sys.argv[1]]()  # site: module
