# shellcheck shell=bash
# What the alert history adds to a check, and a long watch. remote.sh has the later sweeps of a fleet.

mkdir "$WORK/state"
mount -t tmpfs tmpfs "$WORK/state"
check="$HEADROOM check --reserve 0 $WORK"
compare "\`check --alert-state\`, state on tmpfs" "$check --alert-state $WORK/state/alerts.json" \
  "\`check\`" "$check" "" --warmup 10 --runs 100

watch_for() { resident "$HEADROOM" watch --interval 0 --count "$1" --reserve 0 "$WORK" --output "$WORK/state/metrics.prom"; }
short=$(watch_for 100)
started=$EPOCHREALTIME
long=$(watch_for 10000)
each=$(awk -v from="$started" -v to="$EPOCHREALTIME" 'BEGIN { printf "%.2f ms", (to - from) / 10 }')
figure "\`watch\` with metrics, resident after 100 and 10,000 sweeps" "$short and $long; $each a sweep" flat
