"""The job of contrib/demo. It keeps all of its input in memory, as many jobs do."""
import sys


def load(path: str) -> dict[str, str]:
    reads = {}
    with open(path) as lines:
        for line in lines:
            name, bases = line.split("\t")
            reads[name] = bases
    return reads


print(len(load(sys.argv[1])), "reads")
