//! The proof where there is no build to repeat: nvcc compiles under the fixes' variables.

use super::Outcome;
use super::command::first_error;
use crate::collect::command::{self, Builders};
use crate::context::Context;
use crate::error::Result;
use crate::facts::Facts;
use crate::facts::command::Invocation;
use crate::facts::probe::{Step, Venue};
use crate::host::Scratch;
use crate::report::{Code, Finding, Level};
use crate::{collect, probe};

/// What the machine check finds wrong with nvcc even before it has tried it.
const FORESEEN: [Code; 2] = [Code::ToolkitIncomplete, Code::HostCompiler];

pub fn run(context: &Context, facts: &Facts, findings: &mut [Finding]) {
    let Some(probes) = &facts.probes else { return };
    let is_tried = |finding: &Finding| {
        let stops_nvcc = probes.signs.iter().any(|sign| sign.code == finding.code)
            || (facts.project.is_none() && FORESEEN.contains(&finding.code));
        let only_sets_variables =
            finding.fix.as_ref().is_some_and(|fix| !fix.env.is_empty() && fix.edits.is_empty());
        finding.level == Level::Error && stops_nvcc && only_sets_variables
    };
    if !findings.iter().any(is_tried) {
        return;
    }
    let mended = Context { env: super::with_variables(&context.env, findings), ..context.clone() };
    // The probe also links, so where it failed an empty kernel would prove too little.
    let outcome = match probes.toolkit.build {
        Step::Failed(_) => build_probe(&mended, facts, probes.toolkit.venue),
        _ if context.options.no_build => return,
        _ => match compile_empty_kernel(&mended) {
            Ok(()) => Outcome::Passed("nvcc compiled an empty kernel with it"),
            Err(problem) => Outcome::NotProved(format!("an empty kernel still does not compile: {problem}")),
        },
    };
    findings.iter_mut().filter(|finding| is_tried(finding)).for_each(|finding| outcome.record(finding));
}

fn build_probe(context: &Context, facts: &Facts, venue: Venue) -> Outcome {
    let builder = collect::builder::collect(context, facts.project.as_ref());
    let mut facts = Facts { builder: Some(builder), env: context.env.clone(), ..facts.clone() };
    // The crates may take another nvcc now.
    collect::project::complete(context, &mut facts);
    let problem = match probe::build_toolkit_probe(context, &facts, venue).0.build {
        Step::Done(_) => return Outcome::Passed("the toolkit probe builds with it"),
        Step::Skipped(reason) => reason,
        Step::Failed(refusal) => refusal.output.into_iter().next().unwrap_or(refusal.ending),
    };
    Outcome::NotProved(format!("the toolkit probe still does not build: {problem}"))
}

/// As the `cc` crate would.
fn compile_empty_kernel(context: &Context) -> std::result::Result<(), String> {
    context.progress.step("Verifying", "the fix with an empty kernel");
    let builder = collect::builder::collect(context, None);
    let (_, nvcc) = builder.chosen().or(builder.with_nvcc().next()).ok_or("no nvcc is found")?;
    let compiler = builder.compilers.first().filter(|_| builder.missing_compiler.is_none());
    let compiler = compiler.ok_or("no C++ compiler is found")?;
    let compile = || -> Result<Facts> {
        let scratch = Scratch::new()?;
        let kernel = scratch.write("empty.cu", "__global__ void empty() {}\n")?;
        let [nvcc, compiler, kernel] =
            [&nvcc.path, &compiler.path, &kernel].map(|path| path.display().to_string());
        let words = vec![nvcc, "-ccbin".to_owned(), compiler, "-c".to_owned(), kernel];
        let folder = scratch.path().to_owned();
        let invocation = Invocation { words, folder, env: builder.env.clone(), ..Invocation::default() };
        command::collect(context, &invocation, &[], &Builders::default())
    };
    let attempt = compile().map_err(|error| error.to_string())?.command.unwrap_or_default();
    attempt
        .succeeded
        .then_some(())
        .ok_or_else(|| first_error(&attempt.output).unwrap_or("nvcc failed".to_owned()))
}
