"""Python stacks that are more than the frames of one thread's functions."""
import os
import sys
import threading

kept = []


class Cell:
    def __init__(self):
        self.data = bytearray(100_000)  # site: constructor


def build():
    for _ in range(1000):  # often enough for the interpreter to specialise the call
        kept.append(Cell())  # site: build


def inner():
    kept.append(bytearray(50 << 20))  # site: inner


def outer():
    thread = threading.Thread(target=inner)
    thread.start()  # site: outer
    thread.join()


def threads():
    thread = threading.Thread(target=outer)
    thread.start()  # site: threads
    thread.join()


def ping(depth=2):
    if depth:
        pong(depth)  # site: ping
    else:
        kept.append(bytearray(50 << 20))  # site: bottom


def pong(depth):
    ping(depth - 1)  # site: pong


globals()[sys.argv[1]]()  # site: module
os._exit(0)  # with all still held
