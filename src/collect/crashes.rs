//! A collector that panics becomes a `check-crashed` finding, and the others still report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

/// The names of the collectors that panicked, on whichever thread.
#[derive(Default)]
pub struct Crashes(Mutex<Vec<String>>);

impl Crashes {
    /// `None` if `collect` panics.
    pub fn guard<T>(&self, name: &str, collect: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            #[cfg(test)]
            tests::crash_if_chosen(name);
            collect()
        }));
        let note = |_: &_| self.0.lock().unwrap_or_else(PoisonError::into_inner).push(name.to_owned());
        outcome.inspect_err(note).ok()
    }

    /// For `Facts::crashes`.
    pub fn into_names(self) -> Vec<String> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use clap::Parser;

    use crate::cli::Cli;
    use crate::commands::{check, cmd, inspect, probe};
    use crate::context::Context;
    use crate::error::Result;
    use crate::report::{Code, Report, Stage, Status};

    static CHOSEN: Mutex<&str> = Mutex::new("");

    pub fn crash_if_chosen(name: &str) {
        let is_chosen = *CHOSEN.lock().unwrap() == name;
        assert!(!is_chosen, "crashed on purpose");
    }

    /// Asserts that the crash is an error, and that the stage that it was to prove has no pass.
    fn crashing(name: &'static str, stage: Stage, run: impl FnOnce() -> Result<Report>) -> Vec<Code> {
        *CHOSEN.lock().unwrap() = name;
        let report = run().unwrap();
        *CHOSEN.lock().unwrap() = "";
        let crashed = report.findings.iter().filter(|finding| finding.code == Code::CheckCrashed);
        assert_eq!(crashed.map(|finding| finding.subject.as_str()).collect::<Vec<_>>(), [name]);
        assert_eq!(report.exit_status(), 1, "{name}");
        assert!(
            !report.checks.iter().any(|check| (check.stage, check.status) == (stage, Status::Pass)),
            "{name}"
        );
        report.findings.iter().map(|finding| finding.code).collect()
    }

    #[test]
    fn a_crash_is_a_finding_in_every_command_and_the_others_report() {
        let project = crate::host::Scratch::new().unwrap();
        let manifest = project.write("Cargo.toml", "[package]\nname = \"app\"\n[workspace]\n").unwrap();
        project.write("src/main.rs", "fn main() {}").unwrap();
        project.write("k.cu", "void f() { int *p; cudaMalloc(&p, 4); *p = 1; }").unwrap();
        let flags =
            ["doctor", "-q", "--no-build", "--no-probe", "--manifest-path", manifest.to_str().unwrap()];
        let context = &Context::new(Cli::parse_from(flags).options).unwrap();
        let collectors =
            [("toolkits", Stage::Toolkit), ("machines", Stage::Driver), ("project", Stage::Source)];
        for (name, stage) in collectors {
            let codes = crashing(name, stage, || check::run(context));
            assert_eq!(codes.contains(&Code::DevicePointerOnHost), name != "project", "{name}");
            crashing(name, stage, || probe::run(context, None));
        }
        let ptx = [project.write("k.ptx", ".version 7.0\n.target sm_50\n").unwrap()];
        for name in ["toolkits", "machines", "programs"] {
            crashing(name, Stage::Driver, || inspect::run(context, &ptx));
        }
        for name in ["machines", "command"] {
            crashing(name, Stage::Compile, || cmd::run(context, None, &["cc -c a.c".to_owned()]));
        }
    }
}
