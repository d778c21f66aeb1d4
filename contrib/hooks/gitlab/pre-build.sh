#!/bin/sh
# Source this from pre_build_script. That shell also runs the job's script, so the
# reservation ends with it even when a failure skips post_build_script.
HEADROOM_LEASE=$(headroom hook gitlab start --pid "$$") || exit
export HEADROOM_LEASE
