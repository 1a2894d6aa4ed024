"""Forked workers only read the parent's list of captions. Reading an object changes its reference
count, so each worker ends with its own copy of every page."""
import multiprocessing
import time

WORKERS, BATCH = 4, 1000
captions = [f"caption {number} " * 100 for number in range(70000)]  # the line to name


def load(epoch_over):
    characters = 0
    for start in range(0, len(captions), BATCH):
        characters += sum(map(len, captions[start : start + BATCH]))
        time.sleep(0.05)
    epoch_over.wait()
    time.sleep(0.5)


epoch_over = multiprocessing.Barrier(WORKERS)
workers = [multiprocessing.Process(target=load, args=(epoch_over,)) for _ in range(WORKERS)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
