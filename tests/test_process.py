import subprocess
import sys

import pytest

CODE = """
import atexit, os, sys, threading, time
from mrid.process import quick_exit

class Kept:
    def __del__(self, write=os.write):
        write(2, b"taken apart")

with quick_exit():
    kept = Kept()
    atexit.register(print, "handler")
    threading.Thread(target=lambda: (time.sleep(0.02), print("thread"))).start()
    {}
"""


@pytest.mark.parametrize(
    ("last", "status", "errors"),
    [("pass", 0, ""), ("sys.exit(3)", 3, "taken apart"), ("sys.modules['plugins'] = time", 0, "taken apart")],
    ids=["success", "failure", "plugin"],
)
def test_a_quick_exit_loses_no_status_output_thread_or_handler(last, status, errors):
    done = subprocess.run([sys.executable, "-c", CODE.format(last)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "thread\nhandler\n", errors)
