//! Runs our own code in a child, because a call into a hung mount cannot be cancelled, and may outlive SIGKILL.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Caps, Stop, Supervised};
use crate::sys::process::{exit_now, spawn_helper};

/// Work for a helper. Its module lists it in `TASKS`, for systems that start a helper by running this program again.
pub trait Task: Serialize + DeserializeOwned {
    /// Unique among tasks.
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned;

    /// Does the work, in the child. Each output reaches the parent at once.
    fn run(&self, emit: &mut dyn FnMut(Self::Output));
}

/// A running [`Task`]. It dies when dropped, and with the thread that started it.
pub struct Helper<T> {
    child: Supervised,
    task: PhantomData<fn() -> T>,
}

/// Room for the report of a scan with hundreds of thousands of targets.
const LARGEST_OUTPUT: usize = 256 << 20;

impl<T: Task> Helper<T> {
    pub fn start(task: &T) -> io::Result<Self> {
        let input = || serde_json::to_vec(task).unwrap_or_default();
        let child = spawn_helper(T::NAME, input, |out| run(task, out))?;
        Ok(Self { child: Supervised::of(child, Caps::stdout(LARGEST_OUTPUT)), task: PhantomData })
    }

    /// The next output; `None` when the helper has ended. It may be called again after [`Stop::Deadline`].
    pub fn next(&mut self, deadline: Instant) -> Result<Option<T::Output>, Stop> {
        let line = self.child.line(deadline)?;
        line.map(|line| serde_json::from_slice(&line).map_err(|_| Stop::Broken)).transpose()
    }
}

fn run<T: Task>(task: &T, out: &mut dyn Write) {
    task.run(&mut |output| {
        let mut line = serde_json::to_vec(&output).unwrap_or_default();
        line.push(b'\n');
        if out.write_all(&line).and_then(|()| out.flush()).is_err() {
            exit_now(1);
        }
    });
}

/// A task's name, and the function that reads one from stdin and runs it.
pub type TaskEntry = (&'static str, fn());

/// The entry of `T`, for a module's `TASKS`.
pub const fn entry<T: Task>() -> TaskEntry {
    (T::NAME, || {
        if let Ok(task) = serde_json::from_reader::<_, T>(io::stdin().lock()) {
            run(&task, &mut io::stdout());
        }
    })
}
