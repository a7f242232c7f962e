//! Makes a finding about the edited copy of a workspace speak of the original.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::report::{Edit, Finding, Remedy};

/// `top` stands for `/` in the copy, and `edits` were applied there, sorted by offset.
pub fn back(mut finding: Finding, top: &Path, edits: &BTreeMap<PathBuf, Vec<Edit>>) -> Finding {
    let path = |path: &mut PathBuf| *path = text(&path.to_string_lossy(), top).into();
    let words = |words: &mut String| *words = text(words, top);
    words(&mut finding.message);
    finding.notes.iter_mut().for_each(words);
    finding.include_dir.iter_mut().chain(&mut finding.library_dir).for_each(path);
    finding.labels.clear();
    if let Some(location) = &mut finding.location {
        path(&mut location.file);
        // Its line has moved; the finding's own edit, if it has one, gives the place again.
        if edits.contains_key(&location.file) {
            finding.location = None;
        }
    }
    let Some(fix) = &mut finding.fix else { return finding };
    words(&mut fix.summary);
    for remedy in &mut fix.remedies {
        match remedy {
            Remedy::Edit(edit) => {
                path(&mut edit.file);
                let applied = edits.get(&edit.file).map_or(&[][..], Vec::as_slice);
                (edit.start, edit.end) = (offset(edit.start, applied), offset(edit.end, applied));
            }
            Remedy::LibraryDir(folder)
            | Remedy::RustcLibraryDir(folder)
            | Remedy::IncludeDir(folder)
            | Remedy::HostCompiler(folder)
            | Remedy::PrependPath(_, folder)
            | Remedy::RemovePath(_, folder) => path(folder),
            Remedy::SetVar(_, value) => words(value),
            _ => {}
        }
    }
    finding
}

pub fn text(text: &str, top: &Path) -> String {
    text.replace(&*top.to_string_lossy(), "")
}

/// An offset inside inserted text goes to where that text was inserted.
fn offset(mut in_copy: usize, applied: &[Edit]) -> usize {
    for edit in applied {
        if in_copy <= edit.start {
            break;
        }
        in_copy = edit.end + in_copy.saturating_sub(edit.start + edit.text.len());
    }
    in_copy
}
