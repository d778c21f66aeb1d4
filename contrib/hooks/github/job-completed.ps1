# For ACTIONS_RUNNER_HOOK_JOB_COMPLETED.
headroom hook github end
exit $LASTEXITCODE
