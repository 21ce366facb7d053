//! Where results go. A file is replaced in one step, once all of it is written.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

pub struct Output {
    path: Option<PathBuf>,
    /// Opened at the first write.
    writer: Option<BufWriter<Box<dyn Write>>>,
    /// The file being written, and the one that it is to replace.
    draft: Option<(TempPath, PathBuf)>,
}

pub fn has_colour(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl Output {
    pub fn new(path: Option<&Path>) -> Output {
        Output {
            path: path.filter(|path| *path != Path::new("-")).map(Path::to_owned),
            writer: None,
            draft: None,
        }
    }

    pub fn is_standard(&self) -> bool {
        self.path.is_none()
    }

    pub fn has_colour(&self) -> bool {
        self.is_standard() && has_colour(io::stdout())
    }

    fn create(&mut self, path: &Path) -> io::Result<File> {
        // A device or a pipe cannot be replaced.
        if path.starts_with("/dev") && !path.starts_with("/dev/shm")
            || path.metadata().is_ok_and(|metadata| !metadata.is_file())
        {
            return File::options().append(true).open(path);
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        std::fs::create_dir_all(folder)?;
        let (file, draft) =
            tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?.into_parts();
        self.draft = Some((draft, target));
        Ok(file)
    }

    fn blame(&self, error: io::Error) -> io::Error {
        io::Error::other(format!(
            "cannot write {}: {error}",
            self.path.as_deref().unwrap_or(Path::new("the output")).display()
        ))
    }

    /// Finds out early that the file cannot be written.
    pub fn open(&mut self) -> io::Result<&mut impl Write> {
        let writer = match (self.writer.take(), self.path.clone()) {
            (Some(writer), _) => writer,
            (None, None) => BufWriter::new(Box::new(io::stdout()) as Box<dyn Write>),
            (None, Some(path)) => BufWriter::new(Box::new(
                self.create(&path).map_err(|error| self.blame(error))?,
            ) as Box<dyn Write>),
        };
        Ok(self.writer.insert(writer))
    }

    pub fn show(&mut self, text: &str) -> io::Result<()> {
        self.write_all(text.as_bytes())?;
        self.flush()
    }

    /// Puts the file in place. A later write starts it afresh.
    pub fn finish(&mut self) -> io::Result<()> {
        self.flush().map_err(|error| self.blame(error))?;
        self.writer = None;
        self.draft
            .take()
            .map_or(Ok(()), |(draft, target)| draft.persist(target).map_err(|error| self.blame(error.error)))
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
