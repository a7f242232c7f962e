//! `unused-allow`: an `allow` or an `exclude` that matches nothing.

use crate::cli::{CargoFlags, Scope};
use crate::context::Context;
use crate::facts::Facts;
use crate::report::{Check, Code, Finding, Fix, KERNEL_CHECKS, Level, Location, Stage, Status};

pub fn findings(context: &Context, facts: &Facts, checks: &[Check], found: &[Finding]) -> Vec<Finding> {
    if context.options.scope != Scope::Project {
        return Vec::new();
    }
    let mut unused = Vec::new();
    for entry in context.config.levels.iter().filter(|entry| entry.level.is_none()) {
        if !found.iter().any(|finding| entry.matches(finding))
            && covers(context, &entry.written_at)
            && could_be_found(entry.code, facts, checks)
        {
            let message =
                format!("`{}` is allowed, but nothing here would be reported as it", entry.code.name());
            let mut finding = at(&entry.written_at, message, "take the entry out");
            // Another machine may need the entry, so this must not fail `--deny warnings`.
            if matches!(entry.code.stage(), Stage::Driver | Stage::Device) {
                finding.level = Level::Note;
                finding.fix = Some(Fix::new("take the entry out, unless another machine needs it"));
            }
            unused.push(finding);
        }
    }
    if facts.sources.is_some() {
        unused.extend(context.config.unused_exclusions().into_iter().map(|exclusion| {
            let message = format!("the `exclude` pattern `{}` matches no file", exclusion.pattern);
            at(
                &exclusion.written_at,
                message,
                "correct it or take it out; paths start beside this Cargo.toml",
            )
        }));
    }
    unused
}

fn at(place: &Location, message: String, fix: &str) -> Finding {
    Finding::warning(Code::UnusedAllow, message).at(&place.file, place.line).fix(Fix::new(fix))
}

/// Whether the run looked at all that an entry is for.
fn covers(context: &Context, entry: &Location) -> bool {
    let CargoFlags { package, exclude, bin, example, test, lib, .. } = &context.options.cargo;
    let is_narrowed = *lib || [package, exclude, bin, example, test].iter().any(|names| !names.is_empty());
    // In a member's folder, the workspace's entries may be for another member.
    !is_narrowed && context.config.package.as_ref().is_some_and(|start| entry.file.starts_with(start))
}

fn could_be_found(code: Code, facts: &Facts, checks: &[Check]) -> bool {
    let of_stage = || checks.iter().filter(|check| check.stage == code.stage());
    if matches!(code, Code::UnusedAllow | Code::CheckCrashed)
        || of_stage().any(|check| facts.request.skips(&check.id))
    {
        return false;
    }
    match code.stage() {
        Stage::Source if code == Code::ManagedNeedsConcurrentAccess => {
            facts.sources.is_some()
                && facts.gpus().any(|gpu| gpu.features.concurrent_managed_access == Some(false))
        }
        Stage::Source => facts.sources.is_some(),
        Stage::Driver => of_stage().any(|check| check.status == Status::Pass) && !facts.request.no_probe,
        Stage::Device => {
            of_stage().any(|check| KERNEL_CHECKS.contains(&&*check.id) && check.status == Status::Pass)
        }
        _ => facts.build_succeeded(),
    }
}
