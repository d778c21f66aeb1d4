//! The examples and links of the README and the manual.

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod transcripts;

use std::path::{Path, PathBuf};

use worker_headroom_core::OsFamily;
use worker_headroom_core::config::settings::Configuration;
use worker_headroom_core::wire::storage::Request;

fn pages() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = std::fs::read_dir(top.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CHANGELOG.md"].map(|name| top.join(name)));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap().replace('\r', ""))).collect()
}

/// Every fenced block in `language`. There must be some.
fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): (_, String)| {
        let fenced = text.split("```").skip(1).step_by(2);
        fenced
            .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n').map(str::to_owned))
            .collect::<Vec<_>>()
    };
    let blocks: Vec<_> = pages().into_iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn every_command_line_is_accepted() {
    let script = blocks("sh").join("\n").replace("\\\n", " ").replace("$$", "1").replace("$id", "1");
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
    // GitLab Runner's own file is TOML too.
    for block in blocks("toml").iter().filter(|block| !block.contains("[[runners]]")) {
        let worker = Configuration::parse(block.as_bytes()).and_then(|configuration| configuration.local_worker());
        assert!(worker.is_ok(), "{block}\n{}", worker.unwrap_err());
    }
}

#[test]
fn the_protocols_example_request_is_valid() {
    let request = blocks("json").into_iter().find(|block| block.contains("worker-storage-request@1")).unwrap();
    Request::decode(request.as_bytes(), OsFamily::Linux).unwrap();
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let mut broken = Vec::new();
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://") && !link.contains('['))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !(target.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
