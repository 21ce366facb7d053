//! The file that says which format a checkpoint has, and which text it was made from.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::source::Sources;

const FORMAT: u32 = 1;
const NAME: &str = "manifest.json";

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// The script and its includes, in the order of reading.
    files: Vec<File>,
}

#[derive(Serialize, Deserialize)]
struct File {
    path: String,
    digest: String,
}

pub fn open(folder: &Path, sources: &Sources) -> Result<(), Diagnostic> {
    let file = |(path, text): (&str, &str)| File {
        path: path.to_owned(),
        digest: format!("{:016x}", Digest::of(text)),
    };
    let own = Manifest { format: FORMAT, files: sources.files().map(file).collect() };
    let path = folder.join(NAME);
    let unusable = |error: io::Error| {
        Diagnostic::new(format!("cannot keep a checkpoint in {}: {error}", folder.display()))
    };
    let refusal = |message: String| {
        Diagnostic::new(message).help(format!("to start again, remove {}", folder.display()))
    };
    let damaged = |error| refusal(format!("the checkpoint's file {} is damaged: {error}", path.display()));
    let bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return write(folder, &own).map_err(unusable);
        }
        bytes => bytes.map_err(unusable)?,
    };
    let Versioned { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format != FORMAT {
        let path = path.display();
        return Err(refusal(format!("{path} has format {format}, and this cspcheck reads format {FORMAT}")));
    }
    let stored: Manifest = serde_json::from_slice(&bytes).map_err(damaged)?;
    let is_stored = |position: usize, file: &File| {
        stored.files.get(position).is_some_and(|stored| stored.digest == file.digest)
    };
    match own.files.iter().enumerate().find(|(position, file)| !is_stored(*position, file)) {
        Some((_, file)) => Err(refusal(format!(
            "{} has changed since the checkpoint {} was written",
            file.path,
            path.display()
        ))),
        None => Ok(()),
    }
}

/// It appears whole or not at all.
fn write(folder: &Path, manifest: &Manifest) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let draft = folder.join(NAME).with_extension("draft");
    let mut file = std::fs::File::create(&draft)?;
    writeln!(file, "{}", serde_json::to_string_pretty(manifest)?)?;
    file.sync_data()?;
    std::fs::rename(draft, folder.join(NAME))
}
