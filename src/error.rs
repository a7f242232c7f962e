//! Why a job could not be done. Every one of these ends in exit status 2.

use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("could not run `{program}`: {cause}")]
    Spawn { program: String, cause: String },
    #[error("{0}")]
    Usage(String),
}

impl Error {
    pub fn file(path: impl AsRef<Path>, cause: impl ToString) -> Self {
        Self::File { path: path.as_ref().to_owned(), cause: shortened(&cause.to_string()) }
    }
}

/// A parser quotes what it stumbled on, which may be the whole file. The reason stands at either end.
fn shortened(cause: &str) -> String {
    const KEPT_OF_LINE: usize = 300;
    const MOST_LINES: usize = 100;
    let shorten = |line: &str| match line.len() {
        length if length <= 4 * KEPT_OF_LINE => line.to_owned(),
        length => {
            let (start, end) =
                (line.floor_char_boundary(KEPT_OF_LINE), line.ceil_char_boundary(length - KEPT_OF_LINE));
            format!("{}...{}", &line[..start], &line[end..])
        }
    };
    cause.lines().take(MOST_LINES).map(shorten).collect::<Vec<_>>().join("\n")
}
