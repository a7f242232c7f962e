//! Keeps correcting and retrying a command line until it works.

use std::collections::BTreeMap;

use crate::collect::command::{self, Builders};
use crate::context::Context;
use crate::error::Result;
use crate::facts::Facts;
use crate::facts::command::{Attempt, Invocation};
use crate::facts::machine::Machine;

use crate::report::{Code, Finding, Level, Remedy, Stage};
use crate::{plan, rules};

/// Each round cures at least one fault, and real commands have only a few.
const MOST_ROUNDS: usize = 10;

/// The only findings of later stages that a command's words decide.
pub const ABOUT_DEVICE_CODE: [Code; 2] = [Code::NoKernelImage, Code::PtxTooNew];

pub struct Outcome {
    /// Of the command as it was given.
    pub facts: Facts,
    /// Of every round, with their fixes filled in.
    pub findings: Vec<Finding>,
}

/// `machines` are those that the user declared.
pub fn cure(
    context: &Context,
    given: &Invocation,
    machines: &[Machine],
    builders: &Builders,
) -> Result<Outcome> {
    let examine = |invocation: &Invocation| -> Result<(Facts, Vec<Finding>)> {
        let facts = command::collect(context, invocation, machines, builders)?;
        let mut findings = rules::diagnose(&facts);
        findings.retain(|finding| finding.stage <= Stage::Link || ABOUT_DEVICE_CODE.contains(&finding.code));
        let lacking = findings.iter_mut().filter(|finding| finding.code == Code::NoKernelImage);
        for fix in lacking.filter_map(|finding| finding.fix.as_mut()) {
            fix.remedies.extend(plan::command::with_gpus(&facts));
        }
        Ok((facts, findings))
    };
    let (facts, mut findings) = examine(given)?;
    let (mut latest, mut open) = (facts.clone(), findings.clone());
    let mut tried = vec![given.clone()];
    let mut corrected = given.clone();
    let mut is_tried = false;
    while tried.len() <= MOST_ROUNDS {
        let next = correct(context, &corrected, &latest, &open)?;
        if tried.contains(&next) {
            break;
        }
        corrected = next.clone();
        tried.push(next);
        if context.options.no_verify {
            break;
        }
        (latest, open) = examine(&corrected)?;
        is_tried = !context.options.no_build;
        open.iter().for_each(|finding| add(&mut findings, finding));
    }
    let last_try = latest.command.as_ref().filter(|_| is_tried);
    for finding in &mut findings {
        fill_in(context, finding, given, &corrected, last_try);
        // Mixed toolkits can stay mixed in a command that passes.
        let remains = open.iter().any(|later| later.has_cause_of(finding));
        if let Some(fix) = finding.fix.as_mut().filter(|fix| remains && fix.verified) {
            (fix.verified, fix.proof) =
                (false, Some("the corrected command still has this fault".to_owned()));
        }
    }
    Ok(Outcome { facts, findings })
}

/// The command with the remedies of every error applied.
fn correct(
    context: &Context,
    command: &Invocation,
    facts: &Facts,
    findings: &[Finding],
) -> Result<Invocation> {
    let Some(builder) = &facts.builder else { return Ok(command.clone()) };
    let errors = findings.iter().filter(|finding| finding.level == Level::Error);
    let mut remedies = errors.filter_map(|finding| finding.fix.as_ref()).flat_map(|fix| &fix.remedies);
    remedies.try_fold(command.clone(), |command, remedy| {
        let expanded = command::expand(&context.files, command.words.clone(), &command.folder)?;
        Ok(plan::command::apply(&command, expanded, remedy, builder))
    })
}

/// A later round's finding about the same library only says what else the first one's fix needs.
fn add(findings: &mut Vec<Finding>, later: &Finding) {
    let is_same = |known: &Finding| {
        known.has_cause_of(later)
            || (known.stage == Stage::Link && later.stage == Stage::Link && later.library.is_some())
                && known.library == later.library
    };
    if !findings.iter().any(is_same) {
        findings.push(later.clone());
    }
}

fn fill_in(
    context: &Context,
    finding: &mut Finding,
    given: &Invocation,
    corrected: &Invocation,
    last_try: Option<&Attempt>,
) {
    let Some(fix) = finding.fix.as_mut().filter(|fix| !fix.remedies.is_empty()) else { return };
    let edits = fix.remedies.iter().filter_map(|remedy| match remedy {
        Remedy::Edit(edit) => Some(crate::report::Edit {
            file: edit.file.strip_prefix(&context.cwd).ok()?.into(),
            ..edit.clone()
        }),
        _ => None,
    });
    fix.edits = edits.collect();
    if finding.level != Level::Error || corrected == given {
        return;
    }
    (fix.original_command, fix.command) = (Some(given.written()), Some(corrected.written()));
    fix.env = changed_variables(given, corrected);
    fix.verified = last_try.is_some_and(|attempt| attempt.succeeded);
    fix.proof = last_try.map(|attempt| match first_error(&attempt.output) {
        _ if attempt.succeeded => {
            "the corrected command passed, with its output in a scratch folder".to_owned()
        }
        Some(error) => format!("the corrected command still fails: {error}"),
        None => "the corrected command still fails".to_owned(),
    });
}

/// Those that the command sets itself are changed in its words.
fn changed_variables(given: &Invocation, corrected: &Invocation) -> BTreeMap<String, Option<String>> {
    let names = given.env.iter().chain(corrected.env.iter()).map(|(name, _)| name);
    let is_changed = |name: &&str| {
        let is_in_words = given.assigned.iter().any(|own| own == name) && corrected.env.get(name).is_some();
        given.env.get(name) != corrected.env.get(name) && !is_in_words
    };
    names
        .filter(is_changed)
        .map(|name| (name.to_owned(), corrected.env.get(name).map(str::to_owned)))
        .collect()
}

/// The line that says most about a failure, cut to a readable length.
pub fn first_error(output: &str) -> Option<String> {
    let marks = ["error", "fatal", "undefined", "cannot find", "not found"];
    let telling = output.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
    Some(telling.or(output.lines().last())?.trim().chars().take(200).collect())
}
