import signal
import subprocess
import sys

from stationvoice.bundle.format import locate
from stationvoice.service.store import BundleStore
from tests.edge.service.conftest import digest


def test_naming_the_default_bundle_keeps_its_updates(run, small_bundle):
    store, out = BundleStore(None), run("install", small_bundle, "--bundle", "standard").out
    assert store.load().sha256 == digest(small_bundle) and str(store.folder) in out
    assert BundleStore("lite").load().sha256 == digest(locate("lite"))
    assert store.folder.name == "default"  # where the released service keeps them


KILLED_AT_A_STEP = """
import os, signal, sys
from stationvoice.service.store import BundleStore
store, data, left = BundleStore(sys.argv[1]), open(sys.argv[2], "rb").read(), int(sys.argv[3])

def before_each_change(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and (type(arguments[0]) is int or "bundles" in str(arguments[0])):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(before_each_change)
store.install(data)
"""


def test_a_kill_at_any_step_of_a_switch_leaves_a_working_bundle(small_bundle, other_bundle):
    store, survivors, lite = BundleStore(str(small_bundle)), [], locate("lite")
    for step in range(1, 99):
        for path in (small_bundle, other_bundle):
            store.install(path.read_bytes())
        done = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, small_bundle, lite, str(step)], check=False)
        loaded = store.load()
        assert not loaded.is_fallback
        survivors.append(loaded.sha256)
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and len(survivors) > 10
    assert list(dict.fromkeys(survivors)) == [digest(other_bundle), digest(lite)]
