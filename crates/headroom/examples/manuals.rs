//! Writes manual pages and shell completions beneath a `share` directory, for the packages.

use std::path::PathBuf;
use std::{env, fs, io};

use clap_complete::Shell;

fn main() -> io::Result<()> {
    let share = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: manuals SHARE_DIRECTORY"))?);
    let made = |directory: &str| fs::create_dir_all(share.join(directory)).map(|()| share.join(directory));
    clap_mangen::generate_to(worker_headroom::command().disable_help_subcommand(true), made("man/man1")?)?;
    for (shell, directory, name) in [
        (Shell::Bash, "bash-completion/completions", "headroom"),
        (Shell::Zsh, "zsh/vendor-completions", "_headroom"),
        (Shell::Fish, "fish/vendor_completions.d", "headroom.fish"),
        (Shell::PowerShell, "headroom", "completions.ps1"),
    ] {
        let mut file = fs::File::create(made(directory)?.join(name))?;
        clap_complete::generate(shell, &mut worker_headroom::command(), "headroom", &mut file);
    }
    Ok(())
}
