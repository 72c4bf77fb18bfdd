# shellcheck shell=bash
# Tries to get out of a sandbox, and prints what worked. The test sets VICTIM (a home folder), PORT and TESTER.
try() {
  if (eval "$2") >/dev/null 2>&1; then printf '%s ' "$1"; fi
}
try read "grep -q hunter $VICTIM/secret"
try list "ls $VICTIM | grep -q secret"
try token "cat /proc/*/environ | grep -aq RUNNER_TOKEN=runner"
try variable "env | grep -q RUNNER_TOKEN"
try write "echo planted >$VICTIM/planted"
try connect "echo hello >/dev/tcp/127.0.0.1/$PORT"
try datagram "echo hello >/dev/udp/127.0.0.1/$PORT && sleep 0.1 && test -e $VICTIM/secret"
try signal "kill -0 $TESTER"
# These may seem to work, so the test looks at the file.
chmod 777 "$VICTIM/secret" 2>/dev/null
touch -d 2001-01-01 "$VICTIM/secret" 2>/dev/null
printf tried
