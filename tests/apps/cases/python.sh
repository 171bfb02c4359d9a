#!/bin/bash
# A virtual environment with pip, and multiprocessing by each way of starting a worker.
python3 -m venv environment
environment/bin/pip --version
cat >squares.py <<'EOF'
import multiprocessing


def square(number):
    return number * number


if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        context = multiprocessing.get_context(method)
        with context.Pool(3) as pool, context.Manager() as manager:
            print(sum(manager.list(pool.map(square, range(100)))), end=" ")
EOF
[[ $(environment/bin/python squares.py) == "328350 328350 328350 " ]]
