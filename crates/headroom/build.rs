//! Places the functions of a check side by side in the static build, which spares it a third of its page faults.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=hot-functions.ld");
    let is = |name, value: &str| env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_ENV", "musl") && is("CARGO_CFG_TARGET_ARCH", "x86_64") && is("PROFILE", "release") {
        println!("cargo::rustc-link-arg-bins=-T{}/hot-functions.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
