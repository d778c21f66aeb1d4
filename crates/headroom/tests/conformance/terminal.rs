//! litai's spellings choose their format by where stdout leads.

use crate::site::Site;
use crate::support::{HEADROOM, Run};

#[test]
#[ignore = "system test"]
fn worker_health_is_text_on_a_terminal_and_json_elsewhere() {
    let site = Site::provided();
    // This also saves the two files.
    assert_eq!(site.inspect().ok().result()["decision"], "proceed");
    let on_terminal = |rest: &str| {
        let line =
            format!("{HEADROOM:?} worker health --health-config health.json --worker-config workers.json {rest}");
        site.scratch.terminal(&line).run().ok()
    };
    on_terminal("").says("PROCEED").says("command-1").omits("schema");
    // Behind the pipe, stdin and stderr are still the terminal.
    for rest in ["--json", "| cat"] {
        assert_eq!(on_terminal(rest).result()["decision"], "proceed", "{rest}");
    }
}
