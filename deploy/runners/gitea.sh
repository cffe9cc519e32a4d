#!/bin/sh
# Starts Gitea's runner for one job, from the secret "runner" that Leasehold gives each worker of a runner set.
# It is the command of a process provisioner, or the user data of an EC2 launch template. See docs/concepts/gitea.md.
#
#   LEASEHOLD_SECRETS  the directory of the secret; on EC2 it is not set
#   ACT_RUNNER         the runner's program; by default act_runner or else gitea-runner, from PATH
#   ACT_RUNNER_CONFIG  the absolute path of a config file for it, which sets neither runner.file nor runner.labels
set -eu

fail() {
	echo "gitea.sh: $*" >&2
	exit 1
}

start_runner() {
	[ -s "$secrets/runner" ] || fail "there is no secret $secrets/runner: only the workers of a runner set get one"
	program=$(command -v "${ACT_RUNNER:-act_runner}" || { [ -z "${ACT_RUNNER:-}" ] && command -v gitea-runner; }) ||
		fail "${ACT_RUNNER:-act_runner} is not installed, or not on PATH"
	# The runner rewrites its state file, and keeps checkouts and caches under HOME. All of that has to go with the worker.
	HOME=$(mktemp -d "${LEASEHOLD_SCRATCH:-${TMPDIR:-/var/tmp}}/gitea-runner.XXXXXX")
	export HOME
	cp "$secrets/runner" "$HOME/.runner"
	cd "$HOME"
	exec "$program" daemon --once ${ACT_RUNNER_CONFIG:+--config "$ACT_RUNNER_CONFIG"}
}

is_user_data() {
	case $0 in
	/var/lib/cloud/*) true ;;
	*) false ;;
	esac
}

if [ -n "${LEASEHOLD_SECRETS:-}" ]; then
	secrets=$LEASEHOLD_SECRETS
	start_runner
elif is_user_data; then
	# Leasehold learns that the job is over only when the instance is off.
	trap poweroff EXIT
	trap 'exit 1' HUP INT TERM
	secrets=/run/leasehold/secrets
	(start_runner) >/dev/console 2>&1
else
	fail "LEASEHOLD_SECRETS is not set, and cloud-init did not start this script"
fi
