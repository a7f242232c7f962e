//! Findings from a message alone, for causes that no rule could say more about.

use std::collections::BTreeMap;

use crate::facts::Facts;
use crate::facts::sign::Sign;
use crate::knowledge::signs::{self, KnownSign};
use crate::report::{Code, Finding, Fix, Level, Stage};

/// A build that cannot find CUDA may say any of these, and the machine's facts tell which is true.
const CUDA_NOT_FOUND: [Code; 4] =
    [Code::ToolkitNotFound, Code::ToolkitNotSeen, Code::ToolkitIncomplete, Code::MissingHeader];
/// Each library is a cause of its own.
const PER_LIBRARY: [Code; 4] =
    [Code::MissingHeader, Code::MissingLibrary, Code::LibraryNotFound, Code::LibraryNotLoadable];
/// Characters of a line that a note quotes.
const MOST_QUOTED: usize = 200;

/// `found` holds what the rules made of the same facts; a sign that they explain gives nothing.
pub fn findings(facts: &Facts, found: &[Finding]) -> Vec<Finding> {
    let is_open = |sign: &&Sign| {
        signs::named(&sign.id).is_some_and(|known| !found.iter().any(|finding| covers(finding, sign, known)))
    };
    facts.signs.iter().filter(is_open).filter_map(|sign| plain(facts, sign)).collect()
}

fn covers(finding: &Finding, sign: &Sign, known: &KnownSign) -> bool {
    if finding.level > sign.level || finding.code == Code::CheckCrashed {
        return false;
    }
    if finding.code == sign.code {
        let libraries = finding.library.as_deref().zip(sign.value("library"));
        return libraries.is_none_or(|(theirs, ours)| theirs == ours);
    }
    // A vague sign gives way to whatever stopped the same build, or an earlier stage of the same run.
    let is_better = finding.level == Level::Error && finding.stage <= sign.code.stage().max(Stage::Link);
    CUDA_NOT_FOUND.contains(&finding.code) && CUDA_NOT_FOUND.contains(&sign.code)
        || known.yields_to(finding.code.name())
        || known.yields_to("*") && is_better
}

/// What the sign table says of a sign. `None` if it leaves the words to a rule.
pub fn plain(facts: &Facts, sign: &Sign) -> Option<Finding> {
    let known = signs::named(&sign.id).filter(|known| !known.message.is_empty())?;
    let mut values = sign.values.clone();
    values.extend(sign.package.clone().map(|package| ("package".to_owned(), package)));
    values.extend(steering(sign));
    let fill = |template: &String| signs::fill(template, &values);

    let mut finding = Finding::new(sign.code, sign.level, fill(&known.message)?)
        .about(sign.value("library").filter(|_| PER_LIBRARY.contains(&sign.code)).unwrap_or_default())
        .note(quote(facts, sign))
        .fix(Fix::new(fill(&known.advice)?));
    finding.notes.extend(known.notes.iter().filter_map(fill));
    finding.header = sign.value("header").or(sign.value("declared_in")).map(str::to_owned);
    finding.library = sign.value("library").map(str::to_owned);
    finding.symbols.extend(sign.value("symbol").map(str::to_owned));
    Some(finding)
}

/// How the build that printed a sign is steered.
pub fn steering(sign: &Sign) -> BTreeMap<String, String> {
    let crates = [sign.package.as_deref(), sign.value("helper")];
    signs::steering(|name| crates.contains(&Some(name)) || sign.clues.contains(name))
}

/// A note with the line that a sign was read from.
pub fn quote(facts: &Facts, sign: &Sign) -> String {
    let words = sign.text.trim_start_matches(['|', '^', '-', ' ']);
    let mut text: String = words.chars().take(MOST_QUOTED).collect();
    if text.len() < words.len() {
        text.push_str("...");
    }
    match facts.builder {
        Some(_) => format!("the build said: {text}"),
        None => format!("line {}: {text}", sign.line),
    }
}
