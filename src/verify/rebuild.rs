//! The full proof: the whole build again, in a copy of the workspace that has the fixes.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Outcome, translate};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::build::{Build, PackageRef};
use crate::facts::project::Project;
use crate::host::{Files, Mirror, Progress};
use crate::report::{Edit, Finding, Remedy};
use crate::{collect, plan, rules};

/// A fault of each stage can hide the next one's.
const MOST_ROUNDS: usize = 5;
const BASE_TIME: Duration = Duration::from_secs(120);

/// Also returns the errors that a build which passed still has, such as a refused toolkit.
pub fn run(context: &Context, facts: &mut Facts, findings: &mut Vec<Finding>) -> (Outcome, Vec<Finding>) {
    let took = facts.build.as_ref().map_or(Duration::ZERO, |build| build.took);
    let limit = context.options.verify_timeout.map_or(BASE_TIME + 2 * took, Duration::from_secs);
    context.progress.step("Verifying", "the fixes, in a copy of the workspace (--no-verify skips this)");
    rounds(context, facts, findings, limit)
        .unwrap_or_else(|error| not_proved(format!("it could not be tried: {error}")))
}

fn not_proved(reason: String) -> (Outcome, Vec<Finding>) {
    (Outcome::NotProved(reason), Vec::new())
}

fn rounds(
    context: &Context,
    facts: &mut Facts,
    findings: &mut Vec<Finding>,
    limit: Duration,
) -> Result<(Outcome, Vec<Finding>)> {
    let (Some(project), Some(build)) = (facts.project.clone(), facts.build.clone()) else {
        return Ok(not_proved("nothing was built".to_owned()));
    };
    let started = Instant::now();
    for _ in 0..MOST_ROUNDS {
        // A fresh copy each round, so that the proof starts where the user will.
        let edits = edits_by_file(&project, findings);
        let mirror = prepare(context, &project, &build, findings, &edits)?;
        let inside = context_in(context, &project, &mirror, findings);
        let again = collect::build::run(&inside, Some(limit.saturating_sub(started.elapsed())))?;
        if again.timed_out {
            let seconds = limit.as_secs();
            return Ok(not_proved(format!(
                "a build with it took over {seconds} s; --verify-timeout allows more"
            )));
        }
        let mut tried = inside.empty_facts();
        tried.project = collect::project::collect(&inside)?;
        tried.builder = Some(collect::builder::collect(&inside, tried.project.as_ref()));
        tried.machines = facts.machines.clone();
        let first_error =
            again.failures.first().and_then(|failure| failure.text.lines().next()).map(str::to_owned);
        collect::built::add(&inside, &mut tried, Some(again));
        let hidden = rules::diagnose(&tried).into_iter().filter(super::stops_build);
        if tried.build_succeeded() && tried.links.is_empty() {
            return Ok((
                Outcome::Passed("the project was built again with it, in a scratch folder"),
                hidden.collect(),
            ));
        }
        let hidden: Vec<Finding> =
            hidden.map(|finding| translate::back(finding, mirror.top(), &edits)).collect();
        let can_go_on = absorb(findings, hidden);
        facts.links.append(&mut tried.links);
        plan::settle(facts, findings);
        if !can_go_on {
            let silent = if tried.build_succeeded() {
                "a library still lacks its symbols"
            } else {
                "cargo gave no reason"
            };
            let said = translate::text(first_error.as_deref().unwrap_or(silent), mirror.top());
            return Ok(not_proved(format!(
                "a build with it still failed: {}",
                said.trim_start_matches("error: ")
            )));
        }
    }
    Ok(not_proved(format!("the build still failed after {MOST_ROUNDS} rounds of fixes")))
}

fn edits_by_file(project: &Project, findings: &[Finding]) -> BTreeMap<PathBuf, Vec<Edit>> {
    let mut files: BTreeMap<PathBuf, Vec<Edit>> = BTreeMap::new();
    for edit in super::all_fixes(findings).flat_map(|fix| &fix.edits) {
        files.entry(project.root.join(&edit.file)).or_default().push(edit.clone());
    }
    files.values_mut().for_each(|edits| edits.sort_by_key(|edit| edit.start));
    files
}

fn prepare(
    context: &Context,
    project: &Project,
    build: &Build,
    findings: &[Finding],
    edits: &BTreeMap<PathBuf, Vec<Edit>>,
) -> Result<Mirror> {
    // Cargo would read its home's config twice if a link led there too.
    let cargo_home = context.cargo_home().unwrap_or_default();
    let mut mirror = Mirror::of(&project.root, &[&project.target_dir, &project.build_dir], &[&cargo_home])?;
    let remedies = super::all_fixes(findings).flat_map(|fix| &fix.remedies);
    let cleaned: Vec<&String> = remedies
        .filter_map(|remedy| if let Remedy::Clean(name) = remedy { Some(name) } else { None })
        .collect();
    for path in finished_output(&context.files, project, build, &cleaned) {
        mirror.adopt(&path)?;
    }
    for (file, edits) in edits {
        let bytes = if context.files.exists(file) { context.files.read(file)? } else { Vec::new() };
        let edited = Edit::apply_all(edits, &bytes)
            .ok_or_else(|| Error::file(file, "changed while the doctor ran"))?;
        mirror.write(file, &edited)?;
    }
    Ok(mirror)
}

/// What the copy need not build again. Cargo names all that belongs to a unit after its hash; if that
/// ever changes, the copy only takes longer.
fn finished_output(files: &Files, project: &Project, build: &Build, cleaned: &[&String]) -> Vec<PathBuf> {
    let is_kept = |package: &PackageRef| !cleaned.contains(&&package.name);
    // CMake's cache holds absolute paths, through which it would write into the original.
    let holds_cmake = |out_dir: &Path| {
        ["CMakeCache.txt", "build/CMakeCache.txt"].iter().any(|name| files.exists(out_dir.join(name)))
    };
    let units = build.units.iter().filter(|unit| is_kept(&unit.package)).flat_map(|unit| &unit.files);
    let scripts =
        build.scripts.iter().filter(|script| is_kept(&script.package) && !holds_cmake(&script.out_dir));
    let paths = units.chain(scripts.map(|script| &script.out_dir));
    let inside = paths.filter_map(|path| path.strip_prefix(&project.build_dir).ok());
    let hashes: HashSet<&str> =
        inside.flat_map(|path| path.iter().filter_map(|step| hash_in(step.to_str()?))).collect();

    let mut found = Vec::new();
    let mut pending = vec![(project.build_dir.clone(), 0)];
    while let Some((folder, depth)) = pending.pop() {
        for path in files.list(&folder) {
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            match hash_in(name) {
                Some(hash) if hashes.contains(hash) && !name.ends_with(".o") => found.push(path),
                None if depth < 4 && !["incremental", "doc"].contains(&name) && files.is_dir(&path) => {
                    pending.push((path, depth + 1))
                }
                _ => {}
            }
        }
    }
    found
}

fn hash_in(name: &str) -> Option<&str> {
    let hash = name.split('.').next()?.rsplit('-').next()?;
    (hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(hash)
}

fn context_in(context: &Context, project: &Project, mirror: &Mirror, findings: &[Finding]) -> Context {
    let mut inside = context.clone();
    inside.progress = Progress::silent();
    inside.env = super::with_variables(&context.env, findings);
    inside.env.set(
        "CARGO_BUILD_BUILD_DIR",
        Some(mirror.path_of(&project.build_dir).to_string_lossy().into_owned()),
    );
    inside.options.cargo.target_dir = Some(mirror.path_of(&project.target_dir));
    let mirrored =
        |path: &Path| mirror.path_of(&context.files.canonical(context.cwd.join(path)).unwrap_or_default());
    inside.options.cargo.manifest_path = context.options.cargo.manifest_path.as_deref().map(mirrored);
    if context.cwd.starts_with(&project.root) {
        inside.cwd = mirror.path_of(&context.cwd);
    }
    inside
}

/// Adds what a round brought to light. Returns whether that holds a remedy not yet tried.
fn absorb(findings: &mut Vec<Finding>, hidden: Vec<Finding>) -> bool {
    let mut has_new_remedy = false;
    for finding in hidden {
        let Some(known) = findings.iter_mut().find(|known| known.has_cause_of(&finding)) else {
            has_new_remedy |= super::is_applicable(&finding);
            findings.push(finding.note("the build gets this far once the other fixes are applied"));
            continue;
        };
        let (Some(fix), Some(more)) = (&mut known.fix, finding.fix) else { continue };
        for remedy in more.remedies {
            if !fix.remedies.contains(&remedy) {
                fix.remedies.push(remedy);
                has_new_remedy = true;
            }
        }
    }
    has_new_remedy
}
