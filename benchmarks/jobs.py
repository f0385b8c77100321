"""The gain from `cv --jobs 2`, each run with all of the machine's cores.

python benchmarks/jobs.py FILE [OPTION OF cv]...
"""

import json
import subprocess
import sys
import time


def main():
    seconds = []
    for jobs in (1, 2):
        command = [sys.executable, "-m", "crepe_kim", "cv", *sys.argv[1:], f"--jobs={jobs}"]
        start = time.perf_counter()
        scores = json.loads(subprocess.check_output([*command, "--json"]))
        seconds.append(time.perf_counter() - start)
        print(f"--jobs {jobs}: {seconds[-1]:.0f} s, accuracy {scores['accuracy_mean']:.2%}")
    print(f"Two jobs are {seconds[0] / seconds[1]:.2f} times as fast.")


if __name__ == "__main__":
    main()
