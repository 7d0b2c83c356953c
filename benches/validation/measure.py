#!/usr/bin/env python3
"""Measures PostgreSQL and nginx under Poisson load, and writes what it saw to a folder for predict.py.

    apt-get install postgresql nginx-light
    sudo benches/validation/measure.py FOLDER

It needs Linux and two cores: the servers get the last, and the load comes from the first. The servers live in a
temporary folder, listen on loopback, run as `nobody`, and are stopped at the end. Root is for raising priorities.
"""

import argparse
import contextlib
import csv
import gc
import glob
import json
import os
import pwd
import random
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

# Each load, and its seconds in a round. Heavy loads get longer because their figures settle more slowly.
LOADS = {0.10: 4, 0.25: 4, 0.50: 6, 0.70: 10, 0.85: 19}
# The seconds at the start and the end of a step that are left out. A client of pgbench leaves once it has no more to send.
WARMUP, COOLDOWN = 0.5, 0.7
CONNECTIONS = 16
CLIENT_CORE, SERVER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


def program(name):
    found = shutil.which(name, path=os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"], "/usr/sbin"]))
    return found or sys.exit(f"error: {name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def family(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


@contextlib.contextmanager
def server(command, home, stop):
    """Runs `command` on the servers' core, with the ordinary scheduler, and ends it with the signal `stop`."""
    pinned = ["chrt", "--other", "0", "taskset", "--cpu-list", str(SERVER_CORE), *map(str, command)]
    with open(home / "servers.log", "a") as log:
        process = subprocess.Popen(pinned, cwd=home, stdout=log, stderr=log, start_new_session=True, **AS_NOBODY)
    try:
        yield process.pid
    finally:
        process.send_signal(stop)
        process.wait()


def wait_until(ready, home):
    for _ in range(200):
        if ready():
            return
        time.sleep(0.05)
    sys.exit("error: a server did not start\n" + (home / "servers.log").read_text())


def favor(pids):
    """Puts the servers ahead of other programs. Linux weighs sessions first, and each backend is one."""
    for pid in pids:
        os.setpriority(os.PRIO_PROCESS, pid, -20)
        with contextlib.suppress(FileNotFoundError):
            Path(f"/proc/{pid}/autogroup").write_text("-20")


class Postgres:
    """Sums a range of rows, of roughly exponential length, for pgbench."""

    name = "postgres"
    SCRIPT = """\\set rows random_exponential(1, 50000, 6)
\\set first random(1, 50000)
SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :first AND :first::int + :rows::int;
"""

    def __init__(self, home, stack):
        self.home, port = home, str(free_port())
        initdb = [program("initdb"), "--no-sync", "--auth=trust", "--username=bench", "--locale=C", home / "db"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=home, **AS_NOBODY)
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"port={port}", "autovacuum=off"]
        command = [program("postgres"), "-D", home / "db", *(f"--{setting}" for setting in settings)]
        self.pid = stack.enter_context(server(command, home, signal.SIGINT))
        self.address = ["--host=127.0.0.1", f"--port={port}", "--username=bench"]
        wait_until(lambda: subprocess.run([program("pg_isready"), "--quiet", *self.address]).returncode == 0, home)
        subprocess.run([program("pgbench"), "--initialize", *self.address, "postgres"], check=True, capture_output=True)
        (home / "query.sql").write_text(self.SCRIPT)
        self.version = subprocess.check_output([program("postgres"), "--version"], text=True).strip()

    def processes(self):
        return {"postgres": family(self.pid)}

    def drive(self, rate, seconds, seed):
        options = [f"--rate={rate}", f"--time={seconds}", f"--client={CONNECTIONS}", f"--random-seed={seed}"]
        options += ["--no-vacuum", "--protocol=prepared", "--file=query.sql", "--log"]
        subprocess.run([program("pgbench"), *options, *self.address, "postgres"], check=True, capture_output=True, cwd=self.home)
        (log,) = self.home.glob("pgbench_log.*")
        rows = [line.split() for line in log.read_text().splitlines()]
        log.unlink()
        # With --rate, a latency counts from when the transaction was due, and the log's time is that of its end.
        return [(int(row[4]) + (int(row[5]) - int(row[2])) / 1e6, int(row[2]) / 1e6) for row in rows]


class Nginx:
    """Passes requests to backend.py."""

    name = "nginx"
    CONFIG = """daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
events {{ worker_connections 2048; }}
http {{
    access_log off; keepalive_requests 1000000;
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool; uwsgi_temp_path spool; scgi_temp_path spool;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://unix:{home}/backend.sock; }} }}
}}
"""

    def __init__(self, home, stack):
        self.port = free_port()
        (home / "nginx.conf").write_text(self.CONFIG.format(port=self.port, home=home))
        backend = ["/usr/bin/python3", shutil.copy(Path(__file__).with_name("backend.py"), home), "backend.sock"]
        self.backend = stack.enter_context(server(backend, home, signal.SIGTERM))
        self.pid = stack.enter_context(server([program("nginx"), "-p", home, "-c", "nginx.conf"], home, signal.SIGTERM))
        wait_until(lambda: (home / "backend.sock").exists() and len(family(self.pid)) == 2, home)
        self.version = subprocess.check_output([program("nginx"), "-v"], text=True, stderr=subprocess.STDOUT).strip()

    def processes(self):
        return {"nginx": family(self.pid), "backend": [self.backend]}

    def drive(self, rate, seconds, seed):
        """Sends each request when it is due, however many are unanswered, and times it from then."""
        gaps, idle, requests = random.Random(seed), [], []
        # Of the ways to wait, only select() takes less than a millisecond.
        waiting = selectors.SelectSelector()
        due = time.time()
        end = due + seconds
        while due < end or waiting.get_map():
            for key, _ in waiting.select(max(0, due - time.time()) if due < end else None):
                answer = key.fileobj.recv(4096)
                requests.append((key.data, time.time() - key.data))
                if not answer.startswith(b"HTTP/1.1 200") or len(answer.partition(b"\r\n\r\n")[2]) != 32:
                    sys.exit(f"error: nginx answered {answer!r}")
                waiting.unregister(key.fileobj)
                idle.append(key.fileobj)
            if due < end and due <= time.time():
                connection = idle.pop() if idle else socket.create_connection(("127.0.0.1", self.port))
                connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                waiting.register(connection, selectors.EVENT_READ, due)
                due += gaps.expovariate(rate)
        for connection in idle:
            connection.close()
        return requests


def counters(processes):
    """The seconds so far that each server has computed, and that their core has been idle or lent to another VM."""
    seconds = {name: sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9 for name, pids in processes.items()}
    ticks = next(line.split() for line in Path("/proc/stat").read_text().splitlines() if line.startswith(f"cpu{SERVER_CORE} "))
    tick = 1 / os.sysconf("SC_CLK_TCK")
    return {**seconds, "idle": (int(ticks[4]) + int(ticks[5])) * tick, "stolen": int(ticks[8]) * tick, "time": time.time()}


def step(system, rate, seconds, seed):
    """The requests of one spell of load, as their times and latencies, and what the counters rose by meanwhile."""
    readings = []

    def watch():
        time.sleep(WARMUP / 2)
        processes = system.processes()
        favor(sum(processes.values(), []))
        for pause in (WARMUP / 2, seconds - WARMUP - COOLDOWN):
            time.sleep(pause)
            readings.append(counters(processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    requests = system.drive(rate, seconds, seed)
    watcher.join()
    first, last = readings
    kept = sorted((due - first["time"], latency) for due, latency in requests if first["time"] <= due < last["time"])
    return kept, {name: last[name] - first[name] for name in first}


def measure(system, rounds, pace, folder):
    # A load is a share of the rate that would fill the core, going by the CPU time of a request in a busy trial.
    capacity = 200
    for seconds in (3, 10):
        requests, used = step(system, round(0.7 * capacity), seconds, seed=1000)
        capacity = len(requests) / sum(used[name] for name in system.processes())
    steps = []
    # The loads take turns, so that a drift in the machine's speed falls on all alike.
    for _ in range(rounds):
        for load, seconds in LOADS.items():
            rate = round(load * capacity)
            requests, used = step(system, rate, max(2, round(seconds * pace)), seed=len(steps))
            file = f"{system.name}-{len(steps)}.csv"
            with open(folder / file, "w", newline="") as table:
                csv.writer(table).writerows([("time (s)", "latency (s)"), *((f"{due:.6f}", f"{took:.6f}") for due, took in requests)])
            steps.append({"load": load, "rate": rate, "file": file, "seconds": used})
            (folder / f"{system.name}.json").write_text(json.dumps({"version": system.version, "steps": steps}, indent=1))
            print(f"{system.name} at {load:.0%}: {rate}/s, {1e3 * sum(took for _, took in requests) / len(requests):.2f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="how often each load is measured; a round takes 86 s")
    parser.add_argument("--pace", type=float, default=1, help="a factor on the length of each step")
    options = parser.parse_args()
    if os.geteuid() != 0 or CLIENT_CORE == SERVER_CORE:
        sys.exit("error: this needs root and two cores")
    options.folder.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("error: stopped"))
    # Whatever holds up the load's sender would be counted as the server's latency.
    gc.disable()
    os.sched_setaffinity(0, {CLIENT_CORE})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    for kind in (Postgres, Nginx):
        with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
            shutil.chown(home, NOBODY.pw_uid)
            measure(kind(Path(home), stack), options.rounds, options.pace, options.folder)


if __name__ == "__main__":
    main()
