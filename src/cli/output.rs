//! Where results go.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

pub struct Output {
    path: Option<PathBuf>,
    /// Opened at the first write, so that a command may read the file that it replaces.
    writer: Option<BufWriter<Box<dyn Write>>>,
}

pub fn has_colour(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl Output {
    pub fn new(path: Option<&Path>) -> Output {
        Output { path: path.filter(|path| *path != Path::new("-")).map(Path::to_owned), writer: None }
    }

    pub fn has_colour(&self) -> bool {
        self.path.is_none() && has_colour(io::stdout())
    }

    /// Finds out early that the file cannot be written.
    pub fn open(&mut self) -> io::Result<&mut impl Write> {
        let writer = match (self.writer.take(), &self.path) {
            (Some(writer), _) => writer,
            (None, None) => BufWriter::new(Box::new(io::stdout()) as Box<dyn Write>),
            (None, Some(path)) => {
                let file = File::create(path)
                    .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))?;
                BufWriter::new(Box::new(file) as Box<dyn Write>)
            }
        };
        Ok(self.writer.insert(writer))
    }

    pub fn show(&mut self, text: &str) -> io::Result<()> {
        self.write_all(text.as_bytes())?;
        self.flush()
    }
}

/// A reader that has seen enough, as `head` has, does not change the exit status.
fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(instead) } else { Err(error) })
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.open()?.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.writer.as_mut().map_or(Ok(()), Write::flush), ())
    }
}
