//! A project's own files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Files;

/// A later one overrules an earlier one.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

/// Whether a folder holds build output or an installed environment, and so none of the project's source.
pub fn is_generated(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt"]
            .iter()
            .any(|mark| folder.join(mark).exists())
}

/// The regular files under a folder, sorted, without what is ignored, hidden or generated.
pub fn sources(root: &Path) -> Vec<PathBuf> {
    let is_regular = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.is_file());
    entries(root, |path, is_folder| if is_folder { !is_generated(path) } else { is_regular(path) }).files
}

#[derive(Default)]
pub struct Entries {
    /// All that is not a folder, sorted. Links are not followed.
    pub files: Vec<PathBuf>,
    pub unreadable_folders: Vec<(PathBuf, io::Error)>,
}

/// What is under a folder and neither ignored nor hidden. `keep` is told whether a path is a folder.
///
/// The `ignore` crate's own walk would wait for ever on a .gitignore that is a pipe or a device.
pub fn entries(root: &Path, keep: impl Fn(&Path, bool) -> bool) -> Entries {
    let mut found = Entries::default();
    let mut pending: Vec<(PathBuf, Vec<Rc<Gitignore>>)> = vec![(root.to_owned(), Vec::new())];
    while let Some((folder, mut rules)) = pending.pop() {
        let listing = match fs::read_dir(&folder) {
            Ok(listing) => listing,
            Err(cause) => {
                found.unreadable_folders.push((folder, cause));
                continue;
            }
        };
        rules.extend(ignore_rules(&folder).map(Rc::new));
        for entry in listing.flatten() {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let mut verdicts = rules.iter().rev().map(|rules| rules.matched(&path, is_folder));
            let verdict = verdicts.find(|verdict| !verdict.is_none());
            if verdict.map_or(is_hidden, |verdict| verdict.is_ignore()) || !keep(&path, is_folder) {
                continue;
            }
            if is_folder { pending.push((path, rules.clone())) } else { found.files.push(path) }
        }
    }
    found.files.sort();
    found.unreadable_folders.sort_by(|one, other| one.0.cmp(&other.0));
    found
}

fn ignore_rules(folder: &Path) -> Option<Gitignore> {
    let texts = IGNORE_FILES.map(|name| Files::local().read_text(folder.join(name)).unwrap_or_default());
    let mut lines = texts.iter().flat_map(|text| text.lines()).peekable();
    lines.peek()?;
    let mut rules = GitignoreBuilder::new(folder);
    for line in lines {
        // As in git, a malformed pattern matches nothing.
        let _ = rules.add_line(None, line);
    }
    rules.build().ok()
}

/// Each path under a folder, ignored or not, and whether it is a folder. Only git's files and caches,
/// such as cargo's `target`, are left out.
pub fn everything(root: &Path) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    let is_kept = |entry: &ignore::DirEntry| {
        entry.file_name() != ".git" && !entry.path().with_file_name("CACHEDIR.TAG").exists()
    };
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).filter_entry(is_kept).build();
    walk.flatten().map(|entry| (entry.path().to_owned(), entry.file_type().is_some_and(|kind| kind.is_dir())))
}
