//! A running program, spoken to in lines.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::tester::System;
use crate::budget::Budget;
use crate::diagnostic::{Diagnostic, excerpt};
use crate::event::Event;
use crate::process::Halt;
use crate::session::Session;

const REFUSE: &str = "refuse";
const LINE_LIMIT: u64 = 1 << 20;
/// How long a silent program keeps a limit or a signal waiting.
const PATIENCE: Duration = Duration::from_millis(20);
/// The time that it gets to end by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(500);

pub struct Program<'a, 's> {
    session: &'a Session<'s>,
    budget: &'a Budget,
    names: FxHashMap<Event, String>,
    timeout: Duration,
    child: Child,
    /// Another thread talks to it, since a pipe heeds no timeout.
    requests: Option<Sender<String>>,
    replies: Receiver<Vec<u8>>,
}

fn relay(
    mut input: ChildStdin,
    output: ChildStdout,
    requests: Receiver<String>,
    replies: Sender<Vec<u8>>,
) -> io::Result<()> {
    let mut output = BufReader::new(output);
    for request in requests {
        input.write_all(request.as_bytes())?;
        let mut reply = Vec::new();
        if output.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut reply)? == 0
            || replies.send(reply).is_err()
        {
            break;
        }
    }
    Ok(())
}

/// In a group of its own, so that all that it starts can be ended with it.
#[cfg(unix)]
fn shell(command: &str) -> Command {
    use std::os::unix::process::CommandExt;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).process_group(0);
    shell
}

#[cfg(not(unix))]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("cmd");
    shell.args(["/C", command]);
    shell
}

impl<'a, 's> Program<'a, 's> {
    pub fn start(
        command: &str,
        folder: &Path,
        timeout: Duration,
        session: &'a Session<'s>,
        budget: &'a Budget,
    ) -> Result<Self, Halt> {
        let child = shell(command)
            .current_dir(Path::new(".").join(folder))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child =
            child.map_err(|error| Diagnostic::new(format!("cannot start `{command}`: {error}")))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (requests, requested) = mpsc::channel();
        let (replied, replies) = mpsc::channel();
        std::thread::spawn(move || relay(input, output, requested, replied));
        Ok(Program {
            session,
            budget,
            names: FxHashMap::default(),
            timeout,
            child,
            requests: Some(requests),
            replies,
        })
    }

    fn exchange(&mut self, request: &str) -> Result<String, Halt> {
        let started = Instant::now();
        // If the thread has ended, the replies say so.
        _ = self.requests.as_ref().map(|requests| requests.send(format!("{request}\n")));
        loop {
            self.budget.poll()?;
            let error = match self.replies.recv_timeout(PATIENCE) {
                Ok(reply) => return Ok(String::from_utf8_lossy(&reply).trim().to_owned()),
                Err(RecvTimeoutError::Timeout) if started.elapsed() < self.timeout => continue,
                Err(RecvTimeoutError::Timeout) => {
                    let seconds = self.timeout.as_secs_f64();
                    Diagnostic::new(format!(
                        "the program has not answered `{}` within {seconds} s",
                        excerpt(request)
                    ))
                    .help("it must flush its output after each line; --reply-timeout gives it longer")
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let how = self.wait().map_or("closed its input or output".to_owned(), |status| {
                        format!("ended ({status})")
                    });
                    Diagnostic::new(format!("the program has {how} without answering `{}`", excerpt(request)))
                }
            };
            return Err(error.into());
        }
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let started = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if started.elapsed() < GRACE => std::thread::sleep(Duration::from_millis(2)),
                status => return status.ok().flatten(),
            }
        }
    }

    fn name(&mut self, event: Event) -> Result<&str, Halt> {
        let name = self.names.entry(event).or_insert_with(|| self.session.name(event));
        if name == REFUSE {
            let error = Diagnostic::new("an event is named `refuse`, which is a word of the protocol");
            return Err(error.help("rename the channel").into());
        }
        Ok(name)
    }
}

fn nonsense(request: &str, reply: &str, expected: &str) -> Halt {
    Diagnostic::new(format!("the program has answered `{}` with `{}`", excerpt(request), excerpt(reply)))
        .help(format!("the answer is {expected}; anything else belongs on standard error"))
        .into()
}

impl System for Program<'_, '_> {
    fn reset(&mut self) -> Result<(), Halt> {
        let reply = self.exchange("reset")?;
        if reply == "ok" { Ok(()) } else { Err(nonsense("reset", &reply, "`ok`")) }
    }

    fn offer(&mut self, events: &[Event]) -> Result<Option<Event>, Halt> {
        let mut request = "offer".to_owned();
        for &event in events {
            request.push(' ');
            request += self.name(event)?;
        }
        let reply = self.exchange(&request)?;
        match events.iter().find(|event| self.names[event] == reply) {
            None if reply != REFUSE => {
                Err(nonsense(&request, &reply, "one of the offered events, or `refuse`"))
            }
            performed => Ok(performed.copied()),
        }
    }
}

impl Drop for Program<'_, '_> {
    fn drop(&mut self) {
        self.requests = None;
        self.wait();
        #[cfg(unix)]
        // SAFETY: `kill` touches no memory. The group is the child's own.
        unsafe {
            libc::kill(-(self.child.id() as libc::pid_t), libc::SIGKILL);
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
