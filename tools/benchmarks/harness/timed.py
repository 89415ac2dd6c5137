"""Runs a command, then prints its wall seconds, CPU seconds and peak resident bytes as the last line.

A child's `ru_maxrss` is never less than its parent's size, so this small process stands between it and the benchmark.
"""

import os
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)
    sys.exit(os.waitstatus_to_exitcode(status))
