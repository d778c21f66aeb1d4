# shellcheck shell=bash
# What a pressure check takes beyond its window.

printf '[defaults.pressure]\nsamples = 5\ninterval = "100ms"\n' >"$WORK/pressure.toml"
pressure_check="$HEADROOM check $WORK --json --config $WORK/pressure.toml"

# beyond_window WORK
beyond_window() {
  local seconds
  seconds=$(median_seconds "$pressure_check" --runs 15)
  figure "$1" "$(awk -v s="$seconds" 'BEGIN { printf "window + %.1f ms", s * 1000 - 400 }')" "window + 10 ms"
}

beyond_window "\`check --pressure\`, 400 ms window"

# The stand-in takes at least the 26 ms of a real nvidia-smi.
mkdir "$WORK/gpu"
ln -s "$PWD/crates/headroom/tests/pressure/nvidia-smi" "$WORK/gpu/"
echo 'sleep 0.026; busy 0' >"$WORK/gpu/behaviour"
PATH=$WORK/gpu:$PATH beyond_window "The same, querying a stand-in GPU for each sample"
