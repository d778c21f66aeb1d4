//! Remote workers that cannot be scanned. The same root exists here, and must not be scanned in their place.

use crate::site::Site;
use crate::sshd::Sshd;
use crate::support::Run;

#[test]
#[ignore = "system test"]
fn no_receiver_is_unsupported_and_a_rejected_login_is_denied() {
    let site = Site::on_tmpfs("size=8m");
    site.completed("secret", 4096);
    let sshd = Sshd::start(&site.scratch);
    let plan = |destination: &str, flags: &str| {
        site.headroom(&format!("cleanup plan --show-names {flags}")).args(sshd.flags(destination)).run()
    };
    for (destination, flags, status, other) in
        [("far", "--no-staging", "unsupported", "denied"), ("stranger@far", "", "denied", "unsupported")]
    {
        let ran = plan(destination, flags).exits(3).says("far could not be scanned").says(status).omits(other);
        assert_eq!(ran.omits("secret").stdout, "");
    }
    plan("far", "").ok().says("jobs/secret");
}
