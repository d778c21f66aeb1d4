# For ACTIONS_RUNNER_HOOK_JOB_STARTED. The parent is the runner's process for this one job.
$parent = (Get-CimInstance Win32_Process -Filter "ProcessId = $PID").ParentProcessId
headroom hook github start --pid $parent
exit $LASTEXITCODE
