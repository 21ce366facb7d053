//! Where results go. A file is replaced in one step, once all of it is written.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Output {
    path: Option<PathBuf>,
    /// Opened at the first write.
    writer: Option<BufWriter<Box<dyn Write>>>,
    /// The file being written, which has no name for a signal to leave behind, and the one that it is to replace.
    draft: Option<(File, PathBuf)>,
}

static IS_PLAIN: AtomicBool = AtomicBool::new(false);

/// `mpirun` gives each rank a terminal, wherever its own output goes.
pub fn forgo_colour() {
    IS_PLAIN.store(true, Relaxed);
}

pub fn has_colour(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && !IS_PLAIN.load(Relaxed)
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Held while a temporary file has a name. Whoever ends the process takes it first.
pub fn hold_replacements() -> MutexGuard<'static, ()> {
    static REPLACING: Mutex<()> = Mutex::new(());
    REPLACING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A device or a pipe cannot be replaced.
fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// One name for a file, which need not exist yet.
fn identity(path: &Path) -> PathBuf {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// The files that a command will replace.
#[derive(Clone, Default)]
pub struct Targets(Vec<PathBuf>);

impl Targets {
    pub fn new<'p>(paths: impl IntoIterator<Item = &'p Path>) -> io::Result<Targets> {
        let mut targets = Vec::new();
        for path in paths.into_iter().filter(|path| !is_stream(path)) {
            let target = identity(path);
            if targets.contains(&target) {
                return Err(io::Error::other(format!("two results would be written to {}", path.display())));
            }
            targets.push(target);
        }
        Ok(Targets(targets))
    }

    pub fn spare<'p>(&self, inputs: impl IntoIterator<Item = &'p Path>) -> io::Result<()> {
        let mut inputs = inputs.into_iter().filter(|_| !self.0.is_empty());
        match inputs.find(|input| self.0.contains(&identity(input))) {
            Some(input) => Err(io::Error::other(format!(
                "{} is an input, so no result can be written to it",
                input.display()
            ))),
            None => Ok(()),
        }
    }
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
        if is_stream(path) {
            return File::options().append(true).open(path);
        }
        let target = identity(path);
        let folder = target.parent().unwrap_or(&target);
        std::fs::create_dir_all(folder)?;
        let file = tempfile::tempfile_in(folder)?;
        self.draft = Some((file.try_clone()?, target));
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
        self.flush()?;
        self.writer = None;
        let Some((draft, target)) = self.draft.take() else { return Ok(()) };
        replace(&target, draft).map_err(|error| self.blame(error))
    }

    /// Leaves the file as it was.
    pub fn abandon(&mut self) {
        self.draft = None;
    }
}

fn replace(target: &Path, mut draft: File) -> io::Result<()> {
    let _hold = hold_replacements();
    let folder = target.parent().unwrap_or(target);
    let mut named = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Ok(old) = target.metadata() {
        named.as_file().set_permissions(old.permissions())?;
    }
    draft.rewind()?;
    io::copy(&mut draft, named.as_file_mut())?;
    named.persist(target).map(drop).map_err(|error| error.error)
}

/// A reader that has seen enough, as `head` has, does not change the exit status.
fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(instead) } else { Err(error) })
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.open()?.write(bytes);
        unless_closed(written, bytes.len()).map_err(|error| self.blame(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.writer.as_mut().map_or(Ok(()), Write::flush);
        unless_closed(flushed, ()).map_err(|error| self.blame(error))
    }
}
