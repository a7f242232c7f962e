//! The plain command: the whole chain.

mod failures;
mod gather;

use crate::context::Context;
use crate::error::Result;
use crate::report::Report;
use crate::{pipeline, plan, probe, rules, verify};

pub fn run(context: &Context) -> Result<Report> {
    let mut facts = gather::facts(context)?;
    let mut findings = rules::diagnose(&facts);
    plan::settle(&facts, &mut findings);
    verify::fixes(context, &mut facts, &mut findings);
    probe::verify(context, &facts, &mut findings);
    if facts.project.is_none() {
        verify::command::with_empty_kernel(context, &mut findings);
    }
    let incomplete = failures::show(context, &facts, &findings);
    let mut report = pipeline::conclude(context, &facts, findings);
    report.incomplete.extend(incomplete);
    Ok(report)
}
