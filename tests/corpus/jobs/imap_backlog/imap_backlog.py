"""Workers return results faster than the parent uses them, so Pool.imap queues them all."""
import multiprocessing
import time


def align(number):
    time.sleep(0.02)
    return bytes([number % 251]) * (1 << 20)


def main():
    with multiprocessing.Pool(2) as pool:
        for _ in pool.imap(align, range(2000)):  # the line to name
            time.sleep(10)


main()
