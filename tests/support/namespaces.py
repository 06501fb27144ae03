"""Mounts that only one process tree sees, and that end with it. They need Linux, but not root."""

import os
import subprocess

import pytest

from tests.support.needs import program


def with_own_mounts(command):
    """The command, allowed to mount, under the same user."""
    as_user = ["--map-current-user", "--keep-caps"] if hasattr(os, "geteuid") and os.geteuid() else []
    unshare = [program("unshare"), "--mount", *as_user]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if trial.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"mount namespaces are not allowed here: {trial.stderr}"
        )
    return [*unshare, *map(str, command)]


def with_read_only(folders, command):
    """Unlike permissions, this binds root too."""
    script = 'until [ "$1" = -- ]; do mount --bind -o ro "$1" "$1" || exit; shift; done; shift; exec "$@"'
    return with_own_mounts(["sh", "-c", script, "sh", *folders, "--", *command])
