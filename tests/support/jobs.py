"""Work for other processes to import. It loads nothing heavy."""

import os
import time
from pathlib import Path

from plantrank.errors import DataError


def describe(job, n_jobs):
    return job, n_jobs, os.getpid()


def square_but_die_once(job, n_jobs):
    number, marker = job
    if number == 5 and not Path(marker).exists():
        Path(marker).touch()
        os._exit(1)
    return number * number


def refuse_seven(job, n_jobs):
    if job == 7:
        raise DataError("seven is not data")
    return job


def hang():
    yield os.getpid()
    time.sleep(600)


def crash():
    os._exit(3)


def refuse():
    raise DataError("no data")
