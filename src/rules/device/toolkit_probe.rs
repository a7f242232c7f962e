//! The toolkit probe's failures, each under the code of its cause.
//!
//! A failure is an error only if the user's own work would fail in the same way.

use super::probe_failed::{self, NO_START};
use super::runtime_errors::known_cause;
use super::witness::{self, Witness};
use crate::facts::probe::{DriverStart, Failure, Recipe, Refusal, Run, Step, Test, ToolkitProbe, Venue};
use crate::facts::{Facts, Version, build};
use crate::report::{Code, Finding, Fix, Level, Stage};
use crate::rules::reported;

pub fn findings(facts: &Facts) -> Vec<Finding> {
    let Some(probe) = facts.probes.as_ref().map(|probes| &probes.toolkit) else { return Vec::new() };
    match (&probe.build, &probe.run, witness::toolkit(facts)) {
        (Step::Failed(refusal), ..) => not_built(facts, probe, refusal).into_iter().collect(),
        (_, Step::Failed(refusal), _) => vec![not_started(probe, refusal)],
        (.., Some(witness)) => of_run(facts, probe, &witness),
        _ => Vec::new(),
    }
}

fn not_built(facts: &Facts, probe: &ToolkitProbe, refusal: &Refusal) -> Option<Finding> {
    let binds = probe.build_binds(facts, refusal);
    let own_failure = facts.build.as_ref().is_some_and(|build| build.failed_at(build::Step::BuildScript));
    let earlier: Vec<Code> =
        Code::ALL.iter().copied().filter(|code| code.stage() <= Stage::Compile).collect();
    // Signs that bind are among the facts' own, where their rules find them.
    if (binds && !refusal.signs.is_empty())
        || own_failure
        || witness::is_reported(facts, &earlier, Level::Error)
    {
        return None;
    }
    let known = refusal.signs.iter().find_map(|sign| reported::plain(facts, sign));
    let mut finding = known.map(|finding| Finding { notes: Vec::new(), ..finding }).unwrap_or_else(|| {
        let advice = match &probe.recipe {
            _ if refusal.timed_out => "if this machine is only slow, raise `--timeout`".to_owned(),
            Some(recipe) => format!("mend or reinstall the toolkit of {}", recipe.nvcc.display()),
            None => "reinstall the toolkit".to_owned(),
        };
        let message = format!("the toolkit probe does not build: {}", refusal.ending);
        let finding = Finding::error(Code::ProbeFailed, message).about("build").fix(Fix::new(advice));
        Finding { stage: Stage::Compile, ..finding }
    });
    finding = witness::quoting(finding, &refusal.output);
    Some(match (binds, probe.venue) {
        (true, _) => finding,
        (false, Venue::Emitted) => warning(finding, "the script will build the probe on the other machine"),
        (false, _) => only_the_probe(facts, finding, probe.recipe.as_ref()),
    })
}

/// This says nothing of the GPU: the board may be off, or the scratch folder mounted `noexec`.
fn not_started(probe: &ToolkitProbe, refusal: &Refusal) -> Finding {
    let advice = match probe.venue {
        Venue::Runner => {
            "mend cargo's `runner` for the target, or take the probe there with `probe --emit DIR`"
        }
        _ => "point `TMPDIR` to a folder whose files may be executed, and check the loader's message",
    };
    let message = format!("the toolkit probe was built, and did not start: {}", refusal.ending);
    witness::quoting(Finding::warning(Code::ProbeFailed, message), &refusal.output)
        .about("start")
        .fix(Fix::new(advice))
}

fn of_run(facts: &Facts, probe: &ToolkitProbe, witness: &Witness) -> Vec<Finding> {
    let mut failures = probe_failed::failures(witness);
    let refusal = match witness.run.start {
        Some(DriverStart::Failed(code)) => Some(probe_failed::refusal("cudaGetDeviceCount", code)),
        _ => None,
    };
    failures.extend(refusal.iter().map(|refusal| (Test::DriverInit, Vec::new(), refusal)));

    let recipe = probe.recipe.as_ref();
    let judge = |(test, gpus, failure): (Test, Vec<usize>, &Failure)| {
        let finding = match known_cause(facts, witness, recipe, &gpus, failure) {
            Some(finding) => finding.note(format!("in the toolkit probe, {}", witness::describe(failure))),
            // The driver probe's finding stands for both.
            None if witness.sibling().is_some_and(|run| fails_too(run, test)) => return None,
            None if witness.sibling().is_some_and(|run| run.passed_everywhere(Test::KernelLaunch)) => {
                probe_failed::failed(witness, test, &gpus, failure)
                    .note("the driver probe ran its kernel, so the fault is between the toolkit's runtime and the driver")
                    .fix(Fix::new("try another toolkit, or reinstall this one and the driver"))
            }
            None => probe_failed::failed(witness, test, &gpus, failure),
        };
        let finding = if binds(facts, witness, recipe, finding.code) {
            finding
        } else {
            only_the_probe(facts, finding, recipe)
        };
        let rivals = match finding.code {
            Code::ProbeFailed => &[],
            Code::NoDriver | Code::NoDevice if witness.machine.is_some() => &NO_START[..],
            Code::NoDriver | Code::NoDevice => &[],
            _ => std::slice::from_ref(&finding.code),
        };
        (!witness::is_reported(facts, rivals, finding.level)).then_some(finding)
    };
    failures.into_iter().filter_map(judge).collect()
}

/// A driver that cannot run a plain kernel may stop the runtime at any step.
fn fails_too(driver_run: &Run, test: Test) -> bool {
    driver_run.failure(test).or(driver_run.failure(Test::KernelLaunch)).is_some()
}

/// Whether the user's own programs would fail as the probe did.
fn binds(facts: &Facts, witness: &Witness, recipe: Option<&Recipe>, code: Code) -> bool {
    let Some(recipe) = recipe else { return true };
    let programs: Vec<_> = facts.files().collect();
    let is_built = facts.build_succeeded();
    let major = |runtime: Option<Version>| runtime.map(|runtime| runtime.major);
    let holds_runtime = programs.iter().any(|program| major(program.runtime) == major(witness.run.runtime));
    match code {
        Code::NoDriver
        | Code::NoDevice
        | Code::StubLoaded
        | Code::DriverMismatch
        | Code::DevicePermission => true,
        _ if recipe.is_unneeded && facts.project.is_none() => false,
        // One GPU that is too old for the toolkit does not spoil a machine that has another.
        Code::NoKernelImage if facts.project.is_none() => {
            !witness.run.devices.iter().any(|device| witness.run.passed(Test::KernelLaunch, device.ordinal))
        }
        _ if facts.project.is_none() => true,
        Code::NoKernelImage | Code::PtxTooNew => recipe.has_project_architectures,
        _ => holds_runtime || !is_built && !recipe.is_unneeded,
    }
}

fn only_the_probe(facts: &Facts, finding: Finding, recipe: Option<&Recipe>) -> Finding {
    let why = match (recipe.is_some_and(|recipe| recipe.is_unneeded), &facts.project) {
        (true, Some(_)) => "this project compiles nothing with nvcc",
        (true, None) => "its nvcc is in an environment that is not active",
        (false, _) => "your own code may be built differently",
    };
    warning(finding, &format!("only the doctor's probe failed: {why}"))
}

fn warning(finding: Finding, why: &str) -> Finding {
    Finding { level: Level::Warning, ..finding }.note(why)
}
