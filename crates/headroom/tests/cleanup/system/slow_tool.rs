//! How long a tool may take. The tool moves the clock on, so that nothing waits a minute.

use crate::site::Site;
use crate::support::{Run, clock};

#[test]
#[ignore = "system test"]
fn a_tool_has_a_minute_or_the_scans_timeout_if_that_is_longer() {
    // A tool that is to be stopped waits long enough to be, and yet less than its limit.
    for (timeout, taken, pause, is_stopped) in
        [("20s", 40, 1, false), ("20s", 60, 30, true), ("5m", 240, 1, false), ("5m", 300, 30, true)]
    {
        let site = Site::on_tmpfs("size=8m");
        site.completed("job", 4096);
        let tool = format!("{}; sleep {pause}; rm -r \"$0\"", clock::setting(&site.scratch, taken));
        let tool = format!("['env', '-u', 'LD_PRELOAD', 'sh', '-c', '{tool}', '{{target}}']");
        site.configure(&format!("command = {tool}\n[defaults.scan]\ntimeout = '{timeout}'"));
        let mut apply = clock::headroom(&site.scratch);
        apply.env("FAKETIME_DONT_FAKE_MONOTONIC", "0").env("HEADROOM_CONFIG", site.scratch.join("headroom.toml"));
        let ran =
            apply.args(["cleanup", "apply", "--json", "--authorization=-"]).run_with(site.authorize().to_string());
        let receipt = ran.exits(is_stopped.into()).result()["receipts"][0].take();
        assert_eq!(receipt["reason"].as_str(), is_stopped.then_some("tool-timed-out"), "{taken} s of {timeout}");
        assert_eq!(site.left().len(), usize::from(is_stopped));
    }
}
