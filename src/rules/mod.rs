//! One file per finding code, in a folder per stage. Rules read facts and do no I/O.

mod compile;
mod device;

mod driver;
mod link;
mod load;
mod reported;
mod source;
mod toolkit;
pub mod words;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::facts::Facts;
use crate::report::{Check, Code, Finding, Level, Status, Table};

type Rule = (Code, fn(&Facts) -> Vec<Finding>);

const STAGES: [&[Rule]; 7] =
    [toolkit::RULES, compile::RULES, link::RULES, load::RULES, driver::RULES, device::RULES, source::RULES];

/// Runs every rule, and keeps one finding for each cause.
pub fn diagnose(facts: &Facts) -> Vec<Finding> {
    let mut findings: Vec<Finding> = facts.crashes.iter().map(|crash| crashed(crash)).collect();
    for (code, check) in STAGES.into_iter().flatten() {
        match catch_unwind(AssertUnwindSafe(|| check(facts))) {
            Ok(found) => findings.extend(found),
            Err(_) => findings.push(crashed(code.name())),
        }
    }
    findings.extend(reported::findings(facts, &findings));
    let mut findings = one_per_cause(findings);
    findings.sort_by_key(|finding| (finding.level, finding.stage));
    findings
}

fn crashed(what: &str) -> Finding {
    Finding::error(
        Code::CheckCrashed,
        format!("the doctor's `{what}` check crashed, so its result is unknown"),
    )
    .about(what)
    .note("this is a bug in cargo-cuda-doctor; the other checks are not affected")
}

fn one_per_cause(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    let mut places: HashMap<(Code, String), usize> = HashMap::new();
    for finding in findings {
        let place = *places.entry((finding.code, finding.subject.clone())).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push(finding),
            Some(rival) if (finding.evidence, rival.level) > (rival.evidence, finding.level) => {
                *rival = finding
            }
            Some(_) => {}
        }
    }
    let causes: Vec<_> = (kept.iter().filter(|finding| !finding.explains.is_empty()))
        .map(|finding| (finding.explains.clone(), finding.level))
        .collect();
    kept.retain(|finding| {
        !causes.iter().any(|(explained, level)| *level <= finding.level && explained.contains(&finding.code))
    });
    kept
}

/// What was and was not checked. An error finding fails the checks that its stage would have passed
/// on paper; a probe's own result stands.
pub fn checks(facts: &Facts, findings: &[Finding]) -> Vec<Check> {
    let mut checks: Vec<Check> = [
        toolkit::checks,
        compile::checks,
        link::checks,
        load::checks,
        driver::checks,
        device::checks,
        source::checks,
    ]
    .into_iter()
    .flat_map(|checks| checks(facts))
    .collect();
    for check in checks.iter_mut().filter(|check| check.status != Status::Fail) {
        let fails =
            |finding: &&Finding| finding.level == Level::Error && check.failed_by.contains(&finding.code);
        if let Some(finding) = findings.iter().find(fails) {
            check.fail_for(finding.code.name());
        }
    }
    checks.sort_by_key(|check| check.stage);
    checks
}

pub fn tables(facts: &Facts) -> Vec<Table> {
    [driver::tables, toolkit::tables, load::tables, device::tables]
        .into_iter()
        .flat_map(|tables| tables(facts))
        .collect()
}
