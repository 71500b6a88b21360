"""`fuzz --cluster`, on a real scheduler and workers that have folders and caches of their own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from campaign.watching import children, freeze, stat, wait_until, working_in
from driver import env_fuzz, fuzz

pytestmark = pytest.mark.usefixtures("scratch")

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, root):
        self.root, self.processes = root, []

    def start(self):
        described = self.root / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", described)
        wait_until(lambda: described.exists() and described.read_text().endswith("}"))
        self.address = json.loads(described.read_text())["address"]
        self.workers = [self.add_worker(), self.add_worker()]

    def add_worker(self):
        alone = ("--no-nanny", "--nthreads", "1", "--local-directory", ".")
        return self._dask("worker", self.address, *alone)

    def _dask(self, *arguments):
        home = self.root / str(len(self.processes))
        home.mkdir()
        with (home / "log").open("w") as log:
            self.processes.append(
                subprocess.Popen(
                    [Path(sys.executable).with_name("dask"), *arguments, *LOCAL],
                    cwd=home,
                    env=os.environ | {"XDG_CACHE_HOME": str(home), "TMPDIR": str(home)},
                    stdout=log,
                    stderr=log,
                )
            )
        return self.processes[-1]

    def end(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.end()
    wait_until(lambda: not working_in(cluster.root))


@pytest.fixture
def recorded(compiled):
    """The program is nowhere but in out/."""
    shutil.copy(compiled("runtime/fuzz/byte_chain.c"), "program")
    env_fuzz("record", "./program", input=b"012345")
    env_fuzz("pack")
    Path("program").unlink()


@pytest.mark.sweep
def test_a_lost_worker_costs_only_its_round(cluster, recorded, start):
    campaign = start("fuzz", "--cluster", cluster.address)
    victim = cluster.workers[0]
    its_round = wait_until(lambda: next(filter(freeze, children(victim.pid)), None))
    victim.kill()
    os.kill(its_round, signal.SIGCONT)
    wait_until(lambda: stat("lost_rounds") and stat("crashes"))
    so_far = stat("execs")
    wait_until(lambda: stat("execs") > so_far)
    campaign.send_signal(signal.SIGINT)
    said = campaign.communicate()[1].decode()
    assert campaign.returncode == 0 and "lost the worker" in said and "Traceback" not in said
    assert stat("queue") == len(list(Path("out/queue").glob("m*/*.patch"))) >= 5
    env_fuzz("replay", *Path("out/crash").iterdir(), status=139)


@pytest.mark.sweep
def test_corpus_limits_and_the_loss_of_the_scheduler(cluster, recorded, start):
    Path("seed").write_bytes(b"FuZz!?")
    remote = ("--cluster", cluster.address)
    seeded = fuzz(*remote, "--corpus", "seed", "--only", "stdin", "--max-execs", 10)
    assert seeded["execs"] == 10
    assert any(b"FuZz!?" in path.read_bytes() for path in Path("out/queue").glob("m*/*.patch"))

    # One run can reach no further than this unless the queue came with the round.
    assert fuzz(*remote, "--max-execs", 1)["edges"] >= seeded["edges"] - 1
    stats = fuzz(*remote, "--stop-on-crash", "--verify", status=1)
    assert stats["crashes"] == stats["confirmed"] == 1
    assert b"nothing" in env_fuzz("fuzz", *remote, "--only", "nothing", status=125).stderr

    Path("out/stats.json").unlink()
    campaign = start("fuzz", *remote)
    wait_until(lambda: stat("execs"))
    cluster.scheduler.kill()
    said = campaign.communicate()[1].decode()
    assert campaign.returncode == 125 and "lost the scheduler" in said and "Traceback" not in said


@pytest.mark.sweep
def test_an_address_with_no_scheduler(recorded):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "nonsense://127.0.0.1"):
            (line,) = env_fuzz("fuzz", "--cluster", address, status=125).stderr.splitlines()
            assert f"cannot reach a Dask scheduler at {address}".encode() in line
