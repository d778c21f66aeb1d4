# shellcheck shell=bash
# What a file in bench/rows may use. It runs as root, in its own mount namespace and subshell, with:
#   $HEADROOM    the binary under test
#   $WORK        an empty directory on the disk, removed afterwards
#   $PEERS       the directory that holds diskus and rmz; $CHECK_DISK
#   HEADROOM_LEASE_DIR and HEADROOM_CONFIG already pointing at an empty ledger and configuration

# median_seconds COMMAND [HYPERFINE_OPTION...]
median_seconds() {
  hyperfine --shell=none --style=none --export-json "$WORK/timing.json" "${@:2}" "$1" >/dev/null 2>"$WORK/timing.err" ||
    { cat "$WORK/timing.err" >&2; return 1; }
  jq '.results[0].median' "$WORK/timing.json"
}

# row WORK OURS PEER_NAME THEIRS TARGET: one line of the table, from two times in seconds.
row() {
  awk -v work="$1" -v ours="$2" -v peer="$3" -v theirs="$4" -v target="$5" '
    function shown(s) { return s < 1 ? sprintf("%.3g ms", s * 1000) : sprintf("%.3g s", s) }
    BEGIN { printf "| %s | %s | %s %s | %.2f | %s |\n", work, shown(ours), peer, shown(theirs), ours / theirs, target }'
}

# compare WORK COMMAND PEER_NAME PEER_COMMAND TARGET [HYPERFINE_OPTION...]
# The two take turns for ROUNDS rounds (default 3), so that a slow spell hits both; the middle medians are shown.
compare() {
  local ours=() theirs=() round
  for ((round = 0; round < ${ROUNDS:-3}; round++)); do
    ours+=("$(median_seconds "$2" "${@:6}")")
    theirs+=("$(median_seconds "$4" "${@:6}")")
  done
  row "$1" "$(middle "${ours[@]}")" "$3" "$(middle "${theirs[@]}")" "$5"
}

middle() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }

# figure WORK VALUE TARGET: a line with no peer.
figure() { printf '| %s | %s | | | %s |\n' "$1" "$2" "$3"; }

# resident COMMAND...: its peak resident size.
resident() {
  /usr/bin/time -q -f %M -o "$WORK/resident" "$@" >/dev/null 2>&1 || true
  awk '{ printf "%.1f MiB", $1 / 1024 }' "$WORK/resident"
}
