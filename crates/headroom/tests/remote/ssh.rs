//! Reaching a worker through a real OpenSSH server.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::sshd::{Setup, Sshd, free_port};
use crate::support::{HEADROOM, Run, Scratch, eventually};
use crate::{check, check_over, check_within, configure, fails, status};

#[test]
#[ignore = "system test"]
fn every_login_shell_stages_and_answers() {
    for shell in ["/bin/dash", "/bin/bash", "/usr/bin/zsh", "/usr/bin/fish", "/usr/bin/tcsh", "/usr/bin/bsd-csh"] {
        let scratch = Scratch::new();
        let sshd = Sshd::with(&scratch, &Setup { shell: Some(shell), ..Setup::default() });
        let result = check_over(&scratch, &sshd).arg("--json").run().ok().omits("127.0.0.1").result();
        assert_eq!((status(&result), sshd.logins()), ("measured", 1), "{shell}");
    }
}

#[test]
#[ignore = "system test"]
fn a_job_starts_from_an_awkward_path_in_every_login_shell() {
    for shell in ["/bin/dash", "/usr/bin/zsh", "/usr/bin/fish", "/usr/bin/tcsh"] {
        let scratch = Scratch::new();
        let sshd = Sshd::with(&scratch, &Setup { shell: Some(shell), ..Setup::default() });
        let receiver = scratch.dir("it's $a \\ b!c").join("headroom");
        fs::hard_link(scratch.public_headroom(), &receiver).unwrap();
        let [receiver, config] = [receiver, sshd.config.clone()].map(|path| serde_json::json!(path));
        configure(
            &scratch,
            &format!("[workers.w]\nssh = \"w\"\nssh_config = {config}\nreceiver = {receiver}\nstage = false"),
        );
        let flags = ["run", "--worker=w", "--reserve=0", "--timeout=60s", "--", "id", "-un"];
        scratch.headroom().args(flags).run().ok().says(crate::sshd::LOGIN);
    }
}

#[test]
#[ignore = "system test"]
fn login_noise_and_a_long_banner_change_nothing() {
    let scratch = Scratch::new();
    let banner = scratch.write("banner", "Authorised users only.\n".repeat(240));
    let server = format!("Banner {}", banner.display());
    let sshd = Sshd::with(&scratch, &Setup { shell: Some("/bin/bash"), server: &server, ..Setup::default() });
    let noise = r#"printf '\033[32mWelcome\033[0m\r\n{"a":1}\n\377no newline'; echo grumble >&2"#;
    scratch.write("remote-home/.bashrc", noise);
    sshd.ssh("true").run().says("Welcome").says("Authorised");
    check_over(&scratch, &sshd).run().ok().omits("Welcome").omits("grumble").omits("Authorised");
    scratch.write("remote-home/.bashrc", "yes");
    fails(&mut check_over(&scratch, &sshd), "malformed", "login scripts");
    sshd.configure_client("User nobody-here");
    fails(&mut check_over(&scratch, &sshd), "denied", "login rejected");
}

#[test]
#[ignore = "system test"]
fn the_workers_clock_does_not_matter() {
    for (offset, seconds) in [("+2h", 7200), ("-2h", -7200)] {
        let scratch = Scratch::new();
        let server = format!("ForceCommand faketime --exclude-monotonic -f {offset} sh -c \"$SSH_ORIGINAL_COMMAND\"");
        let sshd = Sshd::with(&scratch, &Setup { server: &server, ..Setup::default() });
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let theirs: i64 = sshd.ssh("date +%s").run().ok().stdout.trim().parse().unwrap();
        assert!((theirs - now - seconds).abs() < 600);
        let result = check_over(&scratch, &sshd).args(["--json", "--pressure"]).run().ok().result();
        assert!((result["observation"]["completed_at_ms"].as_i64().unwrap() / 1000 - now).abs() < 600);
    }
}

#[test]
#[ignore = "system test"]
fn a_forced_command_serves_whatever_it_exits_with() {
    let scratch = Scratch::new();
    let server = format!("ForceCommand {} --exchange; exit 255", scratch.public_headroom().display());
    let sshd = Sshd::with(&scratch, &Setup { server: &server, ..Setup::default() });
    check_over(&scratch, &sshd).run().ok();
    assert!(!sshd.home.join(".cache").exists());
}

#[test]
#[ignore = "system test"]
fn host_keys_are_checked_and_never_learned() {
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    let known = scratch.write("sshd/known_hosts", "");
    fails(&mut check_over(&scratch, &sshd), "denied", "host key not known").omits("verification failed");
    assert_eq!(fs::read(&known).unwrap(), b"");
    check_over(&scratch, &sshd).arg("--verbose").run().says("Host key verification failed");
    fs::write(&known, format!("worker {}", fs::read_to_string(scratch.join("sshd/id.pub")).unwrap())).unwrap();
    fails(&mut check_over(&scratch, &sshd), "denied", "host key changed");
    assert_eq!(sshd.logins(), 0);
}

#[test]
#[ignore = "system test"]
fn a_jump_host_works_and_cannot_prompt() {
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    sshd.configure_client("Host worker\nProxyJump gate");
    check_over(&scratch, &sshd).run().ok();
    assert_eq!(sshd.logins(), 2);
    scratch.write("sshd/known_hosts", "");
    let line = format!("{HEADROOM} check --timeout=60s {}", sshd.flags("worker").join(" "));
    let ran = scratch.terminal(&line).run();
    ran.exits(2).says("host key not known").omits("continue connecting");
}

#[test]
#[ignore = "system test"]
fn the_agent_a_port_and_ipv6_are_used() {
    let (scratch, port) = (Scratch::new(), free_port());
    let sshd = Sshd::with(&scratch, &Setup { server: &format!("ListenAddress [::1]:{port}"), ..Setup::default() });
    let socket = scratch.join("agent");
    let mut agent = Command::new("ssh-agent").args(["-D", "-a"]).arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    eventually("the agent listens", || socket.exists());
    Command::new("ssh-add").arg(scratch.join("sshd/id")).env("SSH_AUTH_SOCK", &socket).run();
    fs::remove_file(scratch.join("sshd/id")).unwrap();
    sshd.configure_client("HostName %h\nUser wrong\nIdentityAgent SSH_AUTH_SOCK");
    let ran = check(&scratch).args(sshd.flags(&format!("builder@[::1]:{port}"))).env("SSH_AUTH_SOCK", &socket).run();
    agent.kill().and_then(|()| agent.wait()).unwrap();
    ran.ok();
}

#[test]
#[ignore = "system test"]
fn settings_meant_for_interactive_logins_are_overridden() {
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    let taken = sshd.port;
    sshd.configure_client(&format!(
        "RequestTTY force\nRemoteCommand tmux attach\nExitOnForwardFailure yes\nLocalForward 127.0.0.1:{taken} 127.0.0.1:{taken}"
    ));
    check_over(&scratch, &sshd).run().ok();
}

#[test]
#[ignore = "system test"]
fn closed_and_silent_ports_and_a_locked_account_are_told_apart() {
    let scratch = Scratch::new();
    let sshd = Sshd::with(&scratch, &Setup { shell: Some("/usr/sbin/nologin"), ..Setup::default() });
    fails(&mut check_over(&scratch, &sshd), "unavailable", "started no receiver");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = sshd.flags(&format!("worker:{}", silent.local_addr().unwrap().port()));
    fails(check_within(&scratch, "1s").args(&flags), "timed-out", "no answer in time");
    drop(sshd);
    let config = scratch.join("sshd/ssh_config");
    fails(check(&scratch).args(["--ssh", "worker", "--ssh-config"]).arg(config), "unreachable", "connection refused");
}

#[test]
#[ignore = "system test"]
fn each_worker_of_a_range_costs_one_connection() {
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    scratch.write("jobs/old/.done", "x");
    let root = serde_json::json!(scratch.join("jobs"));
    configure(
        &scratch,
        &format!("[defaults.cleanup.jobs]\npath = {root}\ncompleted = [\".done\"]\nrecovery = \"rerun\""),
    );
    let flags = ["--json", "--pressure", "--need", "workspace=1000T"];
    let results = check(&scratch).args(sshd.flags("w-[1-4]")).args(flags).run().exits(1).json_lines();
    assert_eq!((results.len(), sshd.logins()), (4, 4));
    for line in results {
        assert_eq!(line["result"]["cleanup_investigation"]["status"], "complete");
        assert_eq!(line["result"]["pressure"]["findings"][1]["resource"], "memory");
    }
}

#[test]
fn a_destination_never_becomes_an_option() {
    let scratch = Scratch::new();
    for destination in ["-oProxyCommand=touch planted", "-V@host", "user@-V", "a b", "a\nb", "a$(b)", "`a`@b"] {
        // With no PATH there is no client, should one of these get through.
        check(&scratch).env("PATH", scratch.join("home")).arg(format!("--ssh={destination}")).run().exits(3);
    }
}
