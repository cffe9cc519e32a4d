#!/usr/bin/env python3
"""Run a command while holding a Leasehold lease, with the standard library alone.

    python3 hold.py POOL JOB COMMAND...

LEASEHOLD_SERVER lists the replicas, with commas between them. LEASEHOLD_TOKEN is the identity's token.
LEASEHOLD_WORKSPACE names a workspace, for a server that needs one.
The exit status is the command's, or 75 if the lease was refused or lost.

If this process is paused or killed, nothing stops the command. So whatever must never see two holders
should also check LEASEHOLD_FENCE.
"""

import contextlib
import http.client
import json
import math
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.parse

TICK = 0.05  # seconds between looks at the clock
PAUSE = 0.5  # seconds before a call is sent again
UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


class Refused(Exception):
    """The server said no, and would say so again."""


class Unanswered(Exception):
    """The call may have taken effect. It is safe to repeat with the same secret, on any replica."""


def seconds(duration):
    """Read a duration of the API, such as 1m30s."""
    return sum(float(n) * UNITS[unit] for n, unit in re.findall(r"([\d.]+)([^\d.]+)", duration))


class Lease:
    """Waits for a slot on entry, renews it in the background, and releases it on exit.

    The work should wind up once `stopping` is set, and has to be gone as soon as `lost()` is true.
    Set `outcome` to "success" or "failure" to have that recorded.
    """

    def __init__(self, servers, request, token=None):
        self.info = self.outcome = None
        self.stopping = threading.Event()
        self._servers = [urllib.parse.urlsplit(server.strip()) for server in servers]
        self._turn = 0
        # gives_back makes a pool that needs proof refuse now, and not at the release.
        self._request = {**request, "gives_back": ["release"]}
        # The secret is made before the ask. So if the answer is lost, the same ask finds the same lease.
        self._headers = {"Lease-Secret": secrets.token_hex(24), "Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = "Bearer " + token
        self._give_up_at = self._grace_ends_at = math.inf
        self._over = threading.Event()

    def __enter__(self):
        self.info = self._insist(lambda: self._call("POST", "/v1/leases", self._request), patience=60)
        self._path = "/v1/leases/" + self.info["id"]
        self._ttl = seconds(self.info["ttl"])
        try:
            # A waiter renews too. Each renewal waits for the grant, and returns within a third of the ttl.
            while self._insist(lambda: self._renew(wait=30), patience=self._ttl)["state"] != "held":
                pass
        except BaseException:
            self.__exit__()
            raise
        for loop in (self._keep_renewing, self._watch_for_stop):
            threading.Thread(target=loop, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._over.set()
        body = self.outcome and {"outcome": self.outcome}
        with contextlib.suppress(Refused, Unanswered):  # A lease that is not released expires.
            self._insist(lambda: self._call("POST", self._path + "/release", body), patience=5)

    def lost(self):
        """Go by this machine's own clock, so that a server that hangs or is gone changes nothing."""
        if time.monotonic() >= min(self._give_up_at, self._grace_ends_at):
            self._over.set()  # A renewal that is answered late must not undo this.
        return self._over.is_set()

    def _renew(self, wait=0):
        # The server counts the ttl from when it sees the renewal, which is after this moment. Giving up a
        # fifth early leaves time to stop the work before the slot can go to somebody else.
        sent = time.monotonic()
        timeout = min(wait, self._ttl / 3) + self._ttl / 4
        self.info = self._call("POST", f"{self._path}/renew?wait={wait}s", timeout=timeout)
        self._renew_at, self._give_up_at = sent + self._ttl / 3, sent + self._ttl * 4 / 5
        self._note_stop(self.info)
        return self.info

    def _keep_renewing(self):
        while not self._over.wait(TICK):
            try:
                if time.monotonic() >= self._renew_at:
                    self._renew()
            except Unanswered:
                self._over.wait(min(PAUSE, self._ttl / 20))
            except Refused:
                self._over.set()

    def _watch_for_stop(self):
        # It goes on after a notice, because a second one can shorten the grace. Renewals carry notices too.
        while not self._over.wait(PAUSE):
            with contextlib.suppress(Refused, Unanswered):
                info = self._call("GET", self._path + "/stop?wait=30s", timeout=40)
                self._note_stop(info)
                if info["state"] == "ended":
                    self._over.set()

    def _note_stop(self, info):
        if "stop" in info:
            self._grace_ends_at = min(self._grace_ends_at, time.monotonic() + seconds(info["stop"]["in"]))
            self.stopping.set()

    def _insist(self, call, patience):
        deadline = time.monotonic() + patience
        while True:
            try:
                return call()
            except Unanswered:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(PAUSE)

    def _call(self, method, path, body=None, timeout=10):
        turn = self._turn
        server = self._servers[turn % len(self._servers)]
        connect = http.client.HTTPSConnection if server.scheme == "https" else http.client.HTTPConnection
        try:
            with contextlib.closing(connect(server.netloc, timeout=timeout)) as connection:
                connection.request(method, server.path.rstrip("/") + path, body and json.dumps(body), self._headers)
                response = connection.getresponse()
                answer = json.load(response)
        except (OSError, http.client.HTTPException, ValueError) as error:
            self._turn = turn + 1
            raise Unanswered(f"{server.netloc} did not answer: {error}") from error
        if response.status < 300:
            return answer
        problem = f"{answer.get('detail')} ({answer.get('reason')})"
        if response.status >= 500 or answer.get("kind") == "unavailable" or answer.get("reason") == "rate_limited":
            self._turn = turn + 1
            raise Unanswered(problem)
        raise Refused(problem)


def run(lease, command):
    """Run a command until it ends or the lease is lost. Return its exit status."""
    env = {**os.environ, "LEASEHOLD_FENCE": str(lease.info["fence"])}
    if lease.lost():
        raise Refused("the lease was lost before the command began")
    child = subprocess.Popen(command, env=env, start_new_session=True)
    try:
        warned = False
        while child.poll() is None:
            if lease.lost():
                raise Refused("the lease is lost, so the command was killed")
            if lease.stopping.is_set() and not warned:
                os.killpg(child.pid, signal.SIGTERM)
                warned = True
            time.sleep(TICK)
        lease.outcome = "success" if child.returncode == 0 else "failure"
        return child.returncode if child.returncode >= 0 else 128 - child.returncode
    finally:
        # The work goes before the slot does, and so do the processes that it has started.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def main():
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    pool, job, *command = sys.argv[1:]
    if not shutil.which(command[0]):  # Asking first would use up the job's attempt.
        sys.exit(f"hold.py: there is no command {command[0]}")
    request = {"pool": pool, "job": job, "workspace": os.environ.get("LEASEHOLD_WORKSPACE", "")}
    servers = os.environ.get("LEASEHOLD_SERVER", "http://127.0.0.1:7480").split(",")
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, lambda number, _: sys.exit(128 + number))  # This unwinds, and so releases.
    try:
        with Lease(servers, request, os.environ.get("LEASEHOLD_TOKEN")) as lease:
            return run(lease, command)
    except (Refused, Unanswered) as error:
        print(f"hold.py: {error}", file=sys.stderr)
        return 75


if __name__ == "__main__":
    sys.exit(main())
