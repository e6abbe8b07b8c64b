"""Sets a site up, takes it through each fault in turn, and prints what held."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from . import faults
from .servers import MariaDb, Postgres, eventually
from .site import Site
from .verdict import DECIDED, judge
from .workload import Workload, new_tag

DATABASES = {"postgres": Postgres, "mariadb": MariaDb, "sqlite": None}
CALM_SECONDS, FAULT_SECONDS = 3, 2


def suffer(site: Site, name: str, fault: AbstractContextManager[None]) -> None:
    """Keeps a fault up until calls have failed, then waits for every replica to serve again, unaided."""
    time.sleep(CALM_SECONDS)
    before = len(site.replies)

    def failures() -> int:
        return sum(reply.outcome not in DECIDED for reply in site.replies[before:])

    def all_serve() -> bool:
        return all(site.call(replica, "look", 0, new_tag()).outcome == "allow" for replica in site.replicas)

    def some_fail() -> bool:
        # A database may have room left in its files when the disk is full.
        site.call(site.replicas[0], "look", 0, new_tag() * 2000)
        return failures() > 0

    with fault:
        eventually(f"calls fail when {name}", some_fail)
        eventually(f"a replica is not ready when {name}", lambda: not all(map(site.is_ready, site.replicas)))
        time.sleep(FAULT_SECONDS)
    seconds = eventually(f"service resumes after {name}", all_serve)
    eventually(f"all replicas are ready after {name}", lambda: all(map(site.is_ready, site.replicas)))
    print(f"ok     {name}: {failures()} calls failed, and all replicas served {seconds:.1f} s after", flush=True)


def run(stack: ExitStack, program: str, kind: str, folder: Path, disk: Path) -> bool:
    app = Postgres(stack, folder / "app.log", folder / "app")
    app.rows(Path(__file__).with_name("app.sql").read_text())
    start = DATABASES[kind]
    store = start(stack, folder / "store.log", disk / "store") if start else None
    site = Site(program, folder, {"APP_URL": app.url, "STORE_URL": store.url if store else f"sqlite:{disk}/store.db"})
    site.add_replica(stack, {})
    site.add_replica(stack, {})
    pooled = {"APP_URL": app.through_pgbouncer(stack)}
    if isinstance(store, Postgres):
        pooled["STORE_URL"] = store.through_pgbouncer(stack)
    site.add_replica(stack, pooled)

    workload = Workload(site)
    with workload.running():
        for number, replica in enumerate(site.replicas):
            suffer(site, f"replica {number} is killed", faults.ended(replica, signal.SIGKILL))
        suffer(site, "replica 0 is shut down", faults.ended(site.replicas[0], signal.SIGTERM))
        suffer(site, "the application's database crashes", faults.ended(app, app.crash))
        if store:
            suffer(site, "the store's database crashes", faults.ended(store, store.crash))
        suffer(site, "the store's disk fills", faults.full(disk, store))
        time.sleep(CALM_SECONDS)
    findings = judge(workload, app)
    print(*findings, sep="\n")
    site.run("ledger", "verify", "--checkpoint", str(folder / ".perpro/checkpoints"))
    print("ok     the ledger verifies against the replicas' checkpoints")
    return all(finding.holds for finding in findings)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos")
    parser.add_argument("--perpro", required=True, help="the program")
    parser.add_argument("--disk", required=True, type=Path, help="an empty, small file system, which will be filled")
    parser.add_argument("store", choices=DATABASES)
    args = parser.parse_args()
    if shutil.disk_usage(args.disk).total > 1 << 30:
        parser.error("--disk is larger than 1 GB, and may be one that matters")
    print(f"\nThe store on {args.store}", flush=True)
    folder, passed = Path(tempfile.mkdtemp(prefix="perpro-chaos-")), False
    try:
        with ExitStack() as stack:
            passed = run(stack, args.perpro, args.store, folder, args.disk)
    except TimeoutError as error:
        print(f"FAILED {error}")
    except subprocess.CalledProcessError as error:
        print(f"FAILED {error}\n{error.stdout}{error.stderr}")
    if passed:
        shutil.rmtree(folder)
    else:
        print(f"The logs are in {folder}")
    return 0 if passed else 1


sys.exit(main())
