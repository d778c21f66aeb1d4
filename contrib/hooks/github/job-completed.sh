#!/bin/sh
# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED.
exec headroom hook github end
