#!/usr/bin/env bash
# Runs a command with .tools/ on its PATH, a throwaway home folder and no network but loopback: the third-party
# servers and mocks that the tests start listen on every interface.
# Usage: isolate.sh COMMAND...
set -euo pipefail
tools=$(cd "$(dirname "$0")/../../.tools" && pwd)

export CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} CARGO_NET_OFFLINE=true
export PATH="$tools/base/bin:$tools/postgres/bin:$PATH:$tools/nginx/sbin:$tools/curl/bin:/usr/sbin"
unset "${!XDG_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

if [[ ${MEWS_TEST_NETWORK:-} ]]; then
  enter=(env)
else
  # An ordinary user needs a user namespace to own the network one, and gives up its rights once loopback is up.
  enter=(unshare --net) drop=(env)
  if ((EUID != 0)); then
    enter+=(--map-current-user --keep-caps) drop=(setpriv --ambient-caps=-all --inh-caps=-all)
  fi
  if ! "${enter[@]}" true; then
    echo "Cannot make a network namespace. Set MEWS_TEST_NETWORK=host to run the tests on this machine's network." >&2
    exit 1
  fi
  export MEWS_TEST_NETWORK=loopback
  enter+=(python -I -c '
import fcntl, os, signal, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
# Python ignores the first two, and a shell the last in a background job.
for ignored in signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT:
    signal.signal(ignored, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])' "${drop[@]}")
fi

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
HOME=$home "${enter[@]}" "$@"
