"""Runs ray_cases.py in a network namespace with only loopback, since Ray otherwise probes cloud metadata services."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


def fence():
    """The command that runs its arguments in such a namespace, if this machine allows one."""
    for flags in "-n", "-rn":  # The second is for users other than root.
        command = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if shutil.which("unshare") and subprocess.run([*command, "true"], capture_output=True).returncode == 0:
            return command
    return None


def test_ray():
    give_up = pytest.fail if os.environ.get("NEARHOP_REQUIRE_RAY") == "1" else pytest.skip
    if not find_spec("ray"):
        give_up("the Ray tests need Ray: pip install 'nearhop[ray]'")
    if not (command := fence()):
        give_up("the Ray tests need a network namespace with only loopback: `unshare -n` and `ip` must work")
    cases = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("ray_cases.py")]
    assert subprocess.run([*command, *cases], env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}).returncode == 0


def test_the_import_says_what_to_install():
    program = "import sys; sys.modules['ray'] = None; import nearhop; import nearhop.ray"
    assert (
        "pip install 'nearhop[ray]'"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
