"""Runs the command line of the plantrank that an interpreter has installed, such as an earlier release."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tomli_w

from plantrank_reports.result import Result


def add_release_option(parser):
    parser.add_argument(
        "--release",
        metavar="PYTHON",
        type=lambda path: Path(path).absolute(),
        help="an interpreter with an earlier release installed, to run beside this code",
    )


def analysed_by(python, frame, target):
    with _folder_with(frame) as folder:
        (result,) = _results(
            python, folder, "analyze", "rows.parquet", "--target", target, "--measures", "asvim"
        )
    return result


def backfilled_by(python, frame, settings, ends):
    """`ends` are evenly spaced."""
    step = {"step": f"{(ends[1] - ends[0]).days}d"} if len(ends) > 1 else {}
    config = {
        "sources": {"drop": {"type": "files", "path": "rows.parquet"}},
        "kpis": {"kpi": settings | step | {"measures": ["asvim"]}},
        "compute": {"cores": 1},
    }
    with _folder_with(frame) as folder:
        (folder / "plant.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
        return _results(
            python, folder, "backfill", "--from", ends[0].isoformat(), "--to", ends[-1].isoformat()
        )


@contextmanager
def _folder_with(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.reset_index().to_parquet(Path(folder) / "rows.parquet")
        yield Path(folder)


def _results(python, folder, *arguments):
    command = [python, "-I", "-m", "plantrank", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(f"{python} ended with {done.returncode}: {done.stderr}")
    return [Result.model_validate_json(line) for line in done.stdout.splitlines()]
