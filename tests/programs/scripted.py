"""Spins, sleeps and writes in known functions, and prints what it can see of a profiler."""

import os
import sys
import time


def hot(count):
    total = 0
    for index in range(count):
        total = (total * 31 + index) % 1000003
    return total


def work():
    return [hot(1000) for _ in range(10000)][-1]


def nap():
    time.sleep(0.3)


def save(file):
    os.write(file, bytes(1000))


def descend(depth):
    return depth and 1 + descend(depth - 1)


file = os.open("data/saved", os.O_WRONLY | os.O_CREAT)
if sys.argv[1:] == ["deep"]:
    sys.setrecursionlimit(30000)
    sys.exit(print(descend(20000)))
# The child goes on in code that was generated for its parent.
hot(1)
if os.fork() == 0:
    print(work(), file, list(os.environ), sys._xoptions, flush=True)
    nap()
    save(file)
else:
    os.wait()
