#!/bin/sh
# Starts one GitHub Actions runner from a lease's secret "runner", and ends when that has run its job.
# Use it as the command of a process provisioner, or as the user data of an EC2 launch template.
# docs/concepts/github.md has its variables.
set -eu

# Where GitHub's archive of the runner is unpacked.
install=${RUNNER_DIR:-/opt/actions-runner}
# Who runs the job on EC2.
user=${RUNNER_USER:-runner}

fail() {
	echo "github.sh: $*" >&2
	exit 1
}

# The runner reads its credential from the environment, and keeps it out of the job's. A command line would show it to everyone.
prepare() {
	[ -x "$install/bin/Runner.Listener" ] || fail "there is no runner in $install: unpack GitHub's archive there, or set RUNNER_DIR"
	[ -s "$1/runner" ] || fail "there is no secret $1/runner: only the leases of a runner set have one"
	ACTIONS_RUNNER_INPUT_JITCONFIG=$(cat "$1/runner")
	export ACTIONS_RUNNER_INPUT_JITCONFIG
}

# Workers share the host, and a runner writes its credential and its job's files beside its program. So each gets a copy.
# GitHub's run.sh is left out, because it hides the exit status and restarts a runner that fails.
as_process() {
	prepare "$LEASEHOLD_SECRETS"
	if [ "$(id -u)" -eq 0 ] && [ -z "${RUNNER_ALLOW_RUNASROOT:-}" ]; then
		fail "jobs would run as root: use another user, or set RUNNER_ALLOW_RUNASROOT=1"
	fi
	install=$(cd "$install" && pwd)
	cd "$(mktemp -d "${LEASEHOLD_SCRATCH:-${TMPDIR:-/tmp}}/runner.XXXXXX")"
	cp -RH "$install/bin" bin
	ln -s "$install/externals" externals
	[ ! -f "$install/.env" ] || cp "$install/.env" .env
	exec bin/Runner.Listener run
}

# An instance has the image's copy to itself. Its slot stays taken until it powers off, however this script ends.
as_instance() {
	trap poweroff EXIT
	trap 'exit 1' HUP INT TERM
	[ ! -w /dev/console ] || exec >>/dev/console 2>&1
	prepare /run/leasehold/secrets
	uid=$(id -u "$user") || fail "the image has no user $user"
	[ "$uid" -ne 0 ] || fail "jobs would run as root: name another user"
	cd "$install"
	chown -R "$user:" .
	runuser -u "$user" -- bin/Runner.Listener run
}

# cloud-init keeps user data under /var/lib/cloud. Anywhere else, a mistaken start must not power the machine off.
if [ -n "${LEASEHOLD_SECRETS:-}" ]; then
	as_process
elif [ -f /run/leasehold/launch.json ] || [ "${0#/var/lib/cloud/}" != "$0" ]; then
	as_instance
else
	fail "LEASEHOLD_SECRETS is not set, and this is no instance that Leasehold has launched"
fi
