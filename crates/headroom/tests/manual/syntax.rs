//! What can be checked of the examples with no privilege.

use crate::pages::{Kind, blocks};
use crate::support::{Run, Scratch};

#[test]
fn every_command_line_is_accepted() {
    let script = blocks(Kind::Commands).join("\n").replace("\\\n", " ").replace("$$", "1").replace("$id", "1");
    let mut seen = 0;
    for line in script.lines().filter(|line| line.contains("headroom ")) {
        let Some(words) = shlex::split(&line.replace("$(", " ").replace(") ||", " ||")) else { continue };
        let ends_command = |word: &String| ["|", "||", "&&", ";"].contains(&&**word) || word.starts_with('>');
        for command in words.split(ends_command) {
            let Some(start) = command.iter().position(|word| word == "headroom") else { continue };
            let parsed = worker_headroom::command().try_get_matches_from(&command[start..]);
            assert!(parsed.is_ok(), "{line}\n{}", parsed.unwrap_err());
            seen += 1;
        }
    }
    assert!(seen > 30, "only {seen} command lines were found");
}

#[test]
fn every_configuration_loads() {
    let scratch = Scratch::new();
    let load = |text: &str| scratch.headroom().args(["lease", "list", "--config"]).arg(scratch.write("a", text)).run();
    for block in blocks(Kind::Configuration) {
        load(&block).ok();
        load(&format!("{block}misspelt = 1")).exits(3);
    }
}
