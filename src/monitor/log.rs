//! The lines of a file or a stream, a few chunks at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::budget::Budget;
use crate::diagnostic::Diagnostic;
use crate::process::Halt;

const CHUNK: usize = 1 << 16;
const LINE_LIMIT: usize = 1 << 20;
/// How long a silent stream keeps a limit or a signal waiting.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Log {
    path: PathBuf,
    /// Another thread reads, since reading a stream heeds no budget.
    chunks: Receiver<io::Result<Vec<u8>>>,
    /// Whole lines.
    chunk: Vec<u8>,
    position: usize,
    follows_return: bool,
    /// The number of the line that was given last, from 1.
    pub line: u64,
}

fn read_chunks(path: &Path, chunks: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let bytes: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut buffer = vec![0; CHUNK];
    let mut pending = Vec::new();
    loop {
        let length = match text.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            length => length?,
        };
        if length == 0 {
            _ = chunks.send(Ok(pending));
            return Ok(());
        }
        let (lines, rest) = buffer[..length]
            .split_at(memchr::memrchr2(b'\n', b'\r', &buffer[..length]).map_or(0, |end| end + 1));
        pending.extend_from_slice(lines);
        if !lines.is_empty() && chunks.send(Ok(std::mem::take(&mut pending))).is_err() {
            return Ok(());
        }
        pending.extend_from_slice(rest);
        if pending.len() > LINE_LIMIT {
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {} MiB",
                LINE_LIMIT >> 20
            )));
        }
    }
}

impl Log {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Log {
        let (sender, chunks) = mpsc::sync_channel(4);
        let source = path.to_owned();
        std::thread::spawn(move || {
            read_chunks(&source, &sender).map_err(|error| sender.send(Err(error)).is_ok())
        });
        Log { path: path.to_owned(), chunks, chunk: Vec::new(), position: 0, follows_return: false, line: 0 }
    }

    /// The next that is not blank, without the space around it.
    #[inline]
    pub fn next_line(&mut self, budget: &Budget) -> Result<Option<&[u8]>, Halt> {
        loop {
            if self.position >= self.chunk.len() {
                if !self.refill(budget)? {
                    return Ok(None);
                }
                continue;
            }
            let start = self.position;
            let rest = &self.chunk[start..];
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let ending = rest.get(length).copied();
            let is_second_half = self.follows_return && length == 0 && ending == Some(b'\n');
            self.follows_return = ending == Some(b'\r');
            self.line += u64::from(!is_second_half);
            self.position += length + 1;
            if !rest[..length].trim_ascii().is_empty() {
                return Ok(Some(self.chunk[start..start + length].trim_ascii()));
            }
        }
    }

    fn refill(&mut self, budget: &Budget) -> Result<bool, Halt> {
        loop {
            budget.poll()?;
            match self.chunks.recv_timeout(PATIENCE) {
                Ok(chunk) => {
                    self.chunk = chunk.map_err(|error| Diagnostic::unreadable(&self.path, &error))?;
                    self.position = 0;
                    return Ok(true);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
            }
        }
    }
}
