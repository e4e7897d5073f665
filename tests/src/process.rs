//! Running programs and waiting, always with a bound.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::NamedTempFile;

use crate::Output;

/// Generous, as only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `condition` holds; panics with `what` if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    eventually_some(what, || condition().then_some(()));
}

/// Waits until `look` finds something; panics with `what` if it never does.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting: {what}");
        thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(500)),
        );
    }
}

/// Ways to run a [`Command`] with its output captured.
pub trait Run {
    /// Starts it in the background, with `input` on standard input.
    fn start_with_input(&mut self, input: &[u8]) -> Running;

    /// Starts it in the background.
    fn start(&mut self) -> Running {
        self.start_with_input(b"")
    }

    /// Runs it to its end.
    #[track_caller]
    fn run(&mut self) -> Output {
        self.start().wait()
    }

    /// Runs it to its end, with `input` on standard input.
    #[track_caller]
    fn run_with_input(&mut self, input: &[u8]) -> Output {
        self.start_with_input(input).wait()
    }
}

impl Run for Command {
    fn start_with_input(&mut self, input: &[u8]) -> Running {
        Running::spawn(self.process_group(0), input, true)
    }
}

/// A program in the background. Dropping it kills it.
pub struct Running {
    child: Child,
    /// Whether it leads a process group, so that signals reach its children too.
    leads_group: bool,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub(crate) fn spawn(command: &mut Command, input: &[u8], leads_group: bool) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let mut spawn = || {
            let (mut stdin, stdout, stderr) =
                (tempfile::tempfile()?, NamedTempFile::new()?, NamedTempFile::new()?);
            stdin.write_all(input).and_then(|()| stdin.rewind())?;
            let append = |file: &NamedTempFile| File::options().append(true).open(file);
            let child =
                command.stdin(stdin).stdout(append(&stdout)?).stderr(append(&stderr)?).spawn()?;
            std::io::Result::Ok(Self { child, leads_group, command: line.clone(), stdout, stderr })
        };
        spawn().unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"))
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has not ended yet.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let status = self.child.try_wait().ok().flatten().and_then(|status| status.code());
        let read = |file| fs::read(file).expect("the captured output is readable");
        Output::new(&self.command, status, read(&self.stdout), &read(&self.stderr))
    }

    /// Waits until it has printed `text` on either stream, and returns what it has printed.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) -> Output {
        let start = Instant::now();
        while self.is_running() && !self.output().contains(text) && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(5));
        }
        self.output().says(text)
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(self) -> Output {
        self.wait_up_to(2 * PATIENCE)
    }

    /// Waits for its end, which is noticed within a hundredth of the time waited.
    #[track_caller]
    pub fn wait_up_to(mut self, limit: Duration) -> Output {
        let start = Instant::now();
        while self.is_running() {
            assert!(start.elapsed() < limit, "still running after {limit:?}: {:?}", self.output());
            thread::sleep(
                (start.elapsed() / 100)
                    .clamp(Duration::from_micros(500), Duration::from_millis(20)),
            );
        }
        self.output()
    }

    /// Sends it a signal by name, such as `INT` or `TERM`, unless it has ended.
    pub fn signal(&mut self, name: &str) {
        if self.is_running() {
            let target = format!("{}{}", if self.leads_group { "-" } else { "" }, self.pid());
            let mut kill = Command::new("sh");
            kill.args(["-c", "kill -s \"$0\" -- \"$1\"", name, &target]).stderr(Stdio::null());
            kill.status().expect("there is a shell");
        }
    }

    /// Ends it as `kill -9` does, and returns what it had printed.
    pub fn kill(mut self) -> Output {
        self.end();
        self.output()
    }

    fn end(&mut self) {
        if self.leads_group {
            self.signal("KILL");
        }
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}
