//! The plain command: the whole chain.

mod failures;
mod gather;

use crate::context::Context;
use crate::error::Result;
use crate::report::Report;
use crate::{pipeline, plan, rules, verify};

pub fn run(context: &Context) -> Result<Report> {
    let mut facts = gather::facts(context)?;
    let mut findings = rules::diagnose(&facts);
    plan::settle(&facts, &mut findings);
    verify::fixes(context, &mut facts, &mut findings);
    let incomplete = failures::show(context, &facts, &findings);
    let mut report = pipeline::conclude(context, &facts, findings);
    report.incomplete.extend(incomplete);
    Ok(report)
}
