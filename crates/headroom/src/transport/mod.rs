//! Carries an operation to a worker's receiver, and its answer back.

mod cmd_shell;
mod contact;
mod failure;
mod launch;
mod litai;
mod receivers;
mod session;

use std::process::Command;
use std::time::{Duration, Instant};

use worker_headroom_core::config::{Route, Worker};
use worker_headroom_core::wire::exchange::{Operation, Part};
use worker_headroom_core::{OsFamily, framing};

pub use self::failure::Failure;
use self::{contact::Contact, failure::Trouble, launch::Remote, session::Session};

/// Something that happens during an exchange.
#[allow(clippy::large_enum_variant, reason = "one is alive at a time")]
pub enum Event {
    /// The exchange starts afresh, and so does its budget. Earlier parts are void.
    Started,
    Part(Part),
}

/// The way to one worker. It connects on first use, and keeps its session until it is closed or dropped.
pub struct Connection(Way);

enum Way {
    Local,
    Remote(Box<Link>),
    Command(Box<litai::Adapter>),
    Unsupported,
}

/// Another copy of `headroom`, and what has been learned about reaching it.
struct Link {
    remote: Remote,
    /// As configured, or as an earlier session found it.
    os: Option<OsFamily>,
    configured_os: Option<OsFamily>,
    /// What the last receiver was started by.
    executable: Option<String>,
    session: Option<Session>,
}

impl Connection {
    pub fn new(worker: &Worker) -> Self {
        let link = |remote| {
            Way::Remote(Box::new(Link {
                remote,
                os: worker.os,
                configured_os: worker.os,
                executable: None,
                session: None,
            }))
        };
        Self(match &worker.route {
            Route::Local => Way::Local,
            Route::Ssh(ssh) => link(Remote::Ssh(ssh.clone())),
            Route::Exec(exec) => link(Remote::Exec(exec.clone())),
            Route::Command(command) => Way::Command(Box::new(litai::Adapter::new(worker, command.clone()))),
            Route::Unsupported => Way::Unsupported,
        })
    }

    /// Has the worker do `operation`, within `budget`. First contact may take longer, and then sends
    /// [`Event::Started`]. Parts that arrived before a failure are verified, and stand.
    pub fn ask(&mut self, operation: &Operation, budget: Duration, on: &mut dyn FnMut(Event)) -> Result<(), Failure> {
        match &mut self.0 {
            Way::Local => {
                crate::receiver::serve(operation, Instant::now(), &mut |part| on(Event::Part(part)));
                Ok(())
            }
            Way::Remote(link) => link.ask(operation, budget, on),
            Way::Command(adapter) => adapter.ask(operation, budget, &mut |part| on(Event::Part(part))),
            Way::Unsupported => Err(Trouble::UnknownRoute.into()),
        }
    }

    /// Ends the session, if there is one. The next [`Connection::ask`] connects again.
    pub fn close(&mut self) {
        if let Way::Remote(link) = &mut self.0 {
            link.session = None;
        }
    }

    /// A command that runs the `headroom` which answered the last [`Connection::ask`] of an SSH or exec worker.
    /// Each argument must be a word that no shell treats specially.
    pub fn command(&self, arguments: &[String]) -> Result<Command, Failure> {
        match &self.0 {
            Way::Remote(link) => {
                let executable = link.executable.as_deref().unwrap_or(link.remote.installed_name());
                Ok(link.remote.run(link.os, executable, arguments)?)
            }
            Way::Local | Way::Command(_) | Way::Unsupported => Err(Trouble::ChecksOnly.into()),
        }
    }
}

impl Link {
    fn ask(&mut self, operation: &Operation, budget: Duration, on: &mut dyn FnMut(Event)) -> Result<(), Failure> {
        let mut started = Instant::now();
        let line_limit = framing::reply_limit(operation);
        if let Some(mut session) = self.session.take().filter(|session| session.line_limit >= line_limit) {
            let mut answered = false;
            let outcome = session.ask(operation, started, budget, &mut |part| {
                answered = true;
                on(Event::Part(part));
            });
            match outcome {
                // It died while it was idle.
                Err(Trouble::CutOff) if !answered => {}
                outcome => return self.keep_if_sound(session, outcome),
            }
        }
        let patience = session::first_patience(operation, budget);
        let contact = Contact::new(&self.remote, self.configured_os, started + patience, line_limit);
        let (mut session, was_first) = contact.open(self.os)?;
        (self.os, self.executable) = (Some(session.hello.os_family), Some(session.hello.executable.clone()));
        if was_first {
            on(Event::Started);
            started = Instant::now();
        }
        let outcome = session.ask(operation, started, budget, &mut |part| on(Event::Part(part)));
        self.keep_if_sound(session, outcome)
    }

    fn keep_if_sound(&mut self, session: Session, outcome: Result<(), Trouble>) -> Result<(), Failure> {
        outcome.map_err(|trouble| trouble.heard_from(&session.child))?;
        self.session = Some(session);
        Ok(())
    }
}
