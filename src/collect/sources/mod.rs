//! Finds and reads CUDA source files, and has them analysed.

mod find;
mod marks;
mod select;

use std::path::PathBuf;

use crate::analysis::memory;
use crate::context::Context;
use crate::error::Result;
use crate::facts::project::Project;
use crate::facts::source::events::Unit;
use crate::facts::source::{Gap, SourceFile, Sources};
use crate::host::threads::{self, in_parallel};
use crate::parse::{cuda_source, text};
use find::{Found, Reason};

/// The workspace's own files.
pub fn of_project(context: &Context, project: &Project) -> Sources {
    let mut found = Found::default();
    let outside = project
        .members
        .iter()
        .map(|member| &member.folder)
        .filter(|folder| !folder.starts_with(&project.root));
    for folder in [&project.root].into_iter().chain(outside) {
        found.add_folder(context, folder, &[&project.target_dir, &project.build_dir]);
    }
    analyse(context, found)
}

/// Files, and the CUDA source under folders. The paths are absolute.
pub fn of_paths(context: &Context, paths: &[PathBuf]) -> Result<Sources> {
    let mut found = Found::default();
    for path in paths {
        if context.files.is_dir(path) {
            context.files.try_list(path)?;
            found.add_folder(context, path, &[]);
        } else {
            context.files.open(path)?;
            found.add(context, path, Reason::Named);
        }
    }
    Ok(analyse(context, found))
}

fn analyse(context: &Context, mut found: Found) -> Sources {
    let mut files = std::mem::take(&mut found.unreadable);
    let selected = select::with_cuda(context, found);
    let lowered = in_parallel(&selected, |file| {
        let text = file.text.as_ref().map_err(String::clone)?;
        cuda_source::lower(text)
    });
    let mut units = Vec::new();
    for (file, lowered) in selected.iter().zip(lowered) {
        let gap = match (&lowered, &file.text) {
            (Err(cause), _) => Some(Gap::Unread(cause.clone())),
            (_, Ok(text)) if file.is_named && text.trim().is_empty() => Some(Gap::Empty),
            (Ok(unit), Ok(text)) => unit.first_error.map(|at| Gap::Syntax(text::line_at(text, at))),
            _ => None,
        };
        files.extend(file.is_checked.then(|| SourceFile { path: file.path.clone(), gap }));
        units.push(Unit { includes: file.includes.clone(), ..lowered.unwrap_or_default() });
    }
    let hazards =
        threads::on_each(usize::from(!units.is_empty()), memory::STACK_BYTES, || memory::hazards(&units));
    let (hazards, unused_allows) = marks::place(&selected, &units, hazards);
    Sources { files, hazards, unused_allows }
}
