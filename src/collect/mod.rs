//! Collectors: they look at the machine and the project through `host`, and return facts.

pub mod build;
pub mod builder;
pub mod built;
mod cargo_config;
pub mod command;
mod crashes;
pub mod link;
pub mod loader;
pub mod log;
pub mod machine;
pub mod objects;
pub mod programs;
pub mod project;
pub mod sources;
mod survey;

pub use crashes::Crashes;
pub use survey::survey;
