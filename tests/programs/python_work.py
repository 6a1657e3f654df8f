"""Uses argv[1] seconds of CPU time in the interpreter, its C modules and a second thread."""
import decimal
import hashlib
import json
import os
import re
import resource
import sys
import threading
import time
import zlib


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work_until(cpu_s: float) -> None:
    rows = [{"id": i, "name": f"item {i * 7919 % 1000}", "tags": [[i], [i / 7]]}
            for i in range(1000)]
    while time.process_time() < cpu_s:
        text = json.dumps(sorted(rows, key=lambda row: str(row["name"])))
        json.loads(text)
        re.findall(r"item (\d+)", text)
        hashlib.sha256(zlib.compress(text.encode())).digest()
        sum(decimal.Decimal(i).sqrt() for i in range(200))
        fibonacci(20)


total_s = float(sys.argv[1])
work_until(total_s / 2)
thread = threading.Thread(target=work_until, args=(total_s,))
thread.start()
thread.join()
usage = resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps({"user_s": usage.ru_utime, "system_s": usage.ru_stime,
                  "end_ns": time.monotonic_ns()}), flush=True)
os._exit(0)  # so that end_ns is the end
