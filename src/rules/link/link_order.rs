//! A library is on the line, but before the code that uses it.

use super::shared;
use crate::analysis::link::{self, Cause, Unresolved};
use crate::facts::Facts;
use crate::knowledge::libraries;
use crate::report::{Code, Finding, Fix};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let groups = link::grouped(facts, |cause| match cause {
        Cause::Order(name) => Some(*name),
        _ => None,
    });
    groups.iter().map(|(name, group)| finding(facts, name, group)).collect()
}

fn finding(facts: &Facts, name: &str, group: &[Unresolved]) -> Finding {
    let symbols = shared::named_with_verb(&link::symbols_of(group));
    let message = format!("{symbols} undefined because `-l{name}` comes before the code that needs it");
    let finding = shared::with_users(Finding::error(Code::LinkOrder, message), facts, group)
        .note("GNU ld takes from a library only what the files before it need; lld and mold hide this fault");
    let library = link::library_asked_as(name);
    let mut finding = match library {
        Some(library) => shared::with_library(finding, facts, library),
        None => finding.about(name),
    };
    finding.library = Some(name.to_owned());
    // An archive that moves to the end takes its own needs along.
    let archive = library.filter(|library| library.static_name.as_deref() == Some(name));
    let needs = archive.into_iter().flat_map(|library| library.static_needs.clone());
    let needs = needs.filter(|need| facts.project.is_none() || libraries::named(need).is_some());
    let asked = link::asked_for(group[0].link).into_iter().filter(|_| library.is_none());
    let linked_as = |library: &libraries::Library| {
        let mut names = group[0].link.inputs().iter().filter_map(|input| input.asked_as.clone());
        names.find(|name| link::library_asked_as(name) == Some(library))
    };
    let names: Vec<String> =
        [name.to_owned()].into_iter().chain(needs).chain(asked.filter_map(linked_as)).collect();
    finding.fix(
        Fix::new(shared::link_advice(facts, group, name))
            .with_all(shared::link_remedies(facts, group, &names)),
    )
}
