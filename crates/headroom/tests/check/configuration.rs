use crate::support::{Run, Scratch};
use crate::{LitaiFiles, PRIVATE};

const HOLD: &str = "defaults.reserve = '100%'";
const PROCEED: &str = "defaults.reserve = 0";

#[test]
fn the_flag_outranks_the_variable() {
    let scratch = Scratch::new();
    let (hold, proceed) = (scratch.write("hold.toml", HOLD), scratch.write("proceed.toml", PROCEED));
    scratch.headroom().env("HEADROOM_CONFIG", &hold).arg("check").run().exits(1);
    scratch.headroom().env("HEADROOM_CONFIG", &hold).args(["check", "--config"]).arg(proceed).run().ok();
    scratch.headroom().env("HEADROOM_CONFIG", &hold).args(["check", "--reserve", "0"]).run().ok();
}

#[cfg(unix)]
#[test]
fn the_users_file_is_found_and_one_in_the_current_directory_never_is() {
    let scratch = Scratch::new();
    scratch.write("headroom.toml", PROCEED);
    scratch.write("headroom/headroom.toml", PROCEED);
    scratch.write("home/.config/headroom/headroom.toml", HOLD);
    scratch.headroom().env_remove("HEADROOM_CONFIG").arg("check").run().exits(1);
    scratch.headroom().env_remove("HEADROOM_CONFIG").env("XDG_CONFIG_HOME", ".").arg("check").run().exits(1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "system test"]
fn the_systems_file_is_found_and_the_users_outranks_it() {
    let scratch = Scratch::new();
    scratch.dir("etc");
    let mut check = scratch.command("unshare");
    check.args(["--mount", "sh", "-c", r#"mount --bind etc /etc && exec "$0" check"#, crate::support::HEADROOM]);
    check.env_remove("HEADROOM_CONFIG");
    // Each file outranks those before it, and differs from the last.
    for (file, content, status) in [
        ("etc/headroom.toml", "broken", 3),
        ("etc/headroom/headroom.toml", HOLD, 1),
        ("home/.config/headroom.toml", PROCEED, 0),
        ("home/.config/headroom/headroom.toml", HOLD, 1),
    ] {
        scratch.write(file, content);
        let ran = check.run().exits(status);
        assert_eq!(ran.stderr.contains("the system's headroom.toml"), status == 3, "{ran:?}");
    }
}

#[test]
fn a_bad_file_is_named_by_its_part_and_not_its_path() {
    let scratch = Scratch::new();
    let check = |path| scratch.headroom().args(["check", "--config"]).arg(path).run().exits(3).omits(PRIVATE);
    check(scratch.join(PRIVATE)).says("the --config file: does not exist");
    check(scratch.write(PRIVATE, "defaults.timeout = 'private-marker'"))
        .says("the --config file: line 1: defaults.timeout: must be a duration");
    check(scratch.write(PRIVATE, b"# caf\xe9")).says("must be saved as UTF-8");
    check(scratch.write(PRIVATE, "#".repeat(10 << 20))).says("must be at most 1 MiB");
}

#[cfg(unix)]
#[test]
fn a_fifo_or_device_is_refused_at_once() {
    let scratch = Scratch::new();
    scratch.command("mkfifo").arg("fifo").run().ok();
    for path in ["fifo", "/dev/zero", "."] {
        scratch.headroom().args(["check", "--config", path]).run().exits(3).says("is not a regular file");
    }
}

#[test]
fn litais_catalog_is_found_where_litai_keeps_it() {
    let scratch = Scratch::new();
    let files = LitaiFiles::new(&scratch);
    files
        .command(&scratch)
        .env("LITAI_WORKER_CONFIG", &files.catalog)
        .env("LITAI_CONFIG_DIR", scratch.path())
        .run()
        .ok();
    files.command(&scratch).env("LITAI_WORKER_CONFIG", " ").env("LITAI_CONFIG_DIR", scratch.join(PRIVATE)).run().ok();
    files.command(&scratch).env("LITAI_CONFIG_DIR", PRIVATE).run().exits(3).says("has no absolute path").omits(PRIVATE);
    if cfg!(unix) {
        files
            .command(&scratch)
            .run()
            .exits(3)
            .says("worker.health_input_invalid")
            .says("litai's workers.json: does not exist");
        std::fs::copy(&files.catalog, scratch.dir("home/.config/literate-ai").join("workers.json")).unwrap();
        files.command(&scratch).run().ok();
    }
}

#[test]
fn the_health_file_must_be_the_selected_workers() {
    let scratch = Scratch::new();
    let files = LitaiFiles::new(&scratch);
    files
        .command(&scratch)
        .args(["--worker", "ssh-1"])
        .run()
        .exits(3)
        .says("worker_id: must be the worker that --worker selects");
}

#[cfg(unix)]
#[test]
fn a_link_above_a_file_is_followed() {
    let scratch = Scratch::new();
    let files = LitaiFiles::new(&scratch);
    std::os::unix::fs::symlink(PRIVATE, scratch.join("link")).unwrap();
    files.command(&scratch).args(["--worker-config", "link/workers.json"]).run().ok();
}

#[cfg(unix)]
#[test]
fn either_file_changing_during_the_measurement_refuses() {
    use serde_json::{Value, json};
    for (name, option) in [("workers.json", "--worker-config"), ("health.json", "--health-config")] {
        let scratch = Scratch::new();
        let files = LitaiFiles::new(&scratch);
        let mut health: Value = serde_json::from_slice(&std::fs::read(&files.health).unwrap()).unwrap();
        let edit_then_answer = json!([
            "sh",
            "-c",
            r#"echo >>"$0"; exec "$@""#,
            scratch.join(PRIVATE).join(name),
            crate::support::HEADROOM
        ]);
        health["worker_id"] = json!("command-1");
        health["health_command"] = json!({ "schema": "literate-ai/private-worker-storage-command@1", "command": edit_then_answer, "environment": [] });
        std::fs::write(&files.health, health.to_string()).unwrap();
        let mut command = scratch.headroom();
        command.args(["check", "--health-config"]).arg(&files.health).arg("--worker-config").arg(&files.catalog);
        command.run().exits(3).says(&format!("the {option} file: changed while in use")).omits("PROCEED");
    }
}

#[test]
fn a_table_that_misses_the_padding_of_its_range_is_not_taken_for_this_machine() {
    let scratch = Scratch::new();
    scratch.write("empty.toml", "[workers.'build-[01-03]']\nexec = ['false']\n[workers.build-2]\n[workers.here]\n");
    let check = |worker| scratch.headroom().args(["check", "--reserve=0", "--worker", worker, "."]).run();
    check("build-2").exits(3).says("did you mean build-02?");
    check("here").ok().says("here (this machine)");
    check("hree").exits(3).says("did you mean here?");
}

#[test]
fn a_dotted_worker_name_is_told_to_take_quotes() {
    let scratch = Scratch::new();
    scratch.write("empty.toml", "[workers.a.example.org]\nssh = 'a'\n");
    scratch.headroom().arg("check").run().exits(3).says("quote a name that holds dots");
}
