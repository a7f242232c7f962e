//! What most commands start from: the project, the toolkits and the machines.

use super::project::{self, Start};
use super::{Crashes, builder, machine};
use crate::context::Context;
use crate::error::Result;
use crate::facts::Facts;
use crate::facts::builder::Builder;

/// `start` is `None` where there is no project, or it does not matter.
pub fn survey(context: &Context, start: Option<&Start>, crashes: &Crashes) -> Result<Facts> {
    let mut facts = context.empty_facts();
    facts.project =
        start.and_then(|start| crashes.guard("project", || project::read(context, start))).transpose()?;
    facts.builder = crashes.guard("toolkits", || builder::collect(context, facts.project.as_ref()));
    let unknown = Builder::default();
    let machines =
        crashes.guard("machines", || machine::collect(context, facts.builder.as_ref().unwrap_or(&unknown)));
    facts.machines = machines.transpose()?.unwrap_or_default();
    Ok(facts)
}
