//! A probe crashed, hung or got a wrong answer, or the GPU was required and not proved.

use std::collections::BTreeMap;

use super::witness::{self, Witness};
use super::{probe_checks, toolkit_probe};
use crate::facts::Facts;
use crate::facts::probe::{DriverStart, Failure, Fault, Test};
use crate::knowledge::errors;
use crate::report::{Code, Finding, Fix, Level};

/// The causes that keep a driver from starting.
pub const NO_START: [Code; 7] = [
    Code::NoDriver,
    Code::NoDevice,
    Code::DriverMismatch,
    Code::DevicePermission,
    Code::DriverTooOld,
    Code::StubLoaded,
    Code::WrongDriverLibrary,
];

const PINNING_STEPS: [&str; 4] = ["cuMemHostAlloc", "cuMemAllocHost", "cudaHostAlloc", "cudaMallocHost"];

pub fn check(facts: &Facts) -> Vec<Finding> {
    let drivers = witness::all(facts).into_iter().filter(|witness| witness.venue.is_none());
    let mut findings: Vec<Finding> = Vec::new();
    for witness in drivers {
        findings.extend(
            failures(&witness)
                .into_iter()
                .map(|(test, gpus, failure)| failed(&witness, test, &gpus, failure)),
        );
        if let Some(DriverStart::Failed(code)) = witness.run.start
            && !witness::is_reported(facts, &NO_START, Level::Warning)
        {
            findings.push(failed(&witness, Test::DriverInit, &[], &refusal("cuInit", code)));
        }
    }
    findings.extend(toolkit_probe::findings(facts));
    if facts.request.require_gpu && !findings.iter().any(|finding| finding.level == Level::Error) {
        findings.extend(unproved(facts));
    }
    findings
}

/// The failures that are not managed memory's. GPUs that fail alike are one.
pub fn failures<'a>(witness: &Witness<'a>) -> Vec<(Test, Vec<usize>, &'a Failure)> {
    let mut alike: BTreeMap<String, (Test, Vec<usize>, &Failure)> = BTreeMap::new();
    for (trial, failure) in witness.run.failures() {
        if !witness.blames_managed_memory(trial, failure) {
            let (_, gpus, _) =
                alike.entry(witness::describe(failure)).or_insert((trial.test, Vec::new(), failure));
            let new = trial.gpu.filter(|gpu| gpus.last() != Some(gpu));
            gpus.extend(new);
        }
    }
    alike.into_values().collect()
}

pub fn refusal(step: &str, code: i32) -> Failure {
    Failure { step: step.to_owned(), fault: Fault::Error { code, name: None }, output: Vec::new() }
}

pub fn failed(witness: &Witness, test: Test, gpus: &[usize], failure: &Failure) -> Finding {
    let place = if gpus.is_empty() { witness.place() } else { witness.gpus(gpus) };
    let message = format!("{} failed on {place}: {}", witness.probe(), witness::describe(failure));
    let mut finding = Finding::error(Code::ProbeFailed, &message).about(message);
    if let Fault::Error { code, .. } = failure.fault {
        finding.notes.extend(errors::of(code).map(|error| format!("usually {}", error.cause)));
    }
    finding = finding.note(match test {
        Test::DriverInit => "this was while the driver started, before any kernel".to_owned(),
        _ => format!("this was in the `{}` test, which uses none of your code", test.id()),
    });
    finding.notes.extend(sound_gpus(witness, gpus));
    finding.notes.extend(witness.run.library.iter().map(|path| format!("the driver is {}", path.display())));
    if !matches!(failure.fault, Fault::EndlessOutput | Fault::WrongResult { .. }) {
        finding = witness::quoting(finding, &failure.output);
    }
    finding.fix(Fix::new(advice(failure)))
}

/// Where only some GPUs fail, work can go on with the others.
fn sound_gpus(witness: &Witness, failed: &[usize]) -> Option<String> {
    failed.first()?;
    let run = witness.run;
    let is_sound = |&gpu: &usize| {
        run.passed(Test::KernelLaunch, gpu) && run.failures().all(|(trial, _)| trial.gpu != Some(gpu))
    };
    let sound: Vec<usize> = run.devices.iter().map(|device| device.ordinal).filter(is_sound).collect();
    (!sound.is_empty()).then(|| format!("the probe passed on {}", witness.gpus(&sound)))
}

fn advice(failure: &Failure) -> &'static str {
    let pins_memory = PINNING_STEPS.iter().any(|step| failure.step.starts_with(step));
    match &failure.fault {
        Fault::Error { code: errors::OUT_OF_MEMORY, .. } if pins_memory => {
            "this is the host's memory and not the GPU's: free some, and check `ulimit -l` and a container's limits"
        }
        Fault::MissingFunction => {
            "every NVIDIA driver has that function: take this libcuda off the loader's path, or reinstall the driver"
        }
        Fault::Error { code: errors::OUT_OF_MEMORY | errors::BUSY, .. } => {
            "stop the programs that hold the GPU, or pick a free one with `CUDA_VISIBLE_DEVICES`"
        }
        Fault::Error { code: 36, .. } => "update the NVIDIA driver, or build with an older toolkit",
        Fault::Error { code: 221, .. } => {
            "install the driver's `libnvidia-ptxjitcompiler.so.1` beside its libcuda"
        }
        Fault::Error { code: 223, .. } => "unset `CUDA_DISABLE_PTX_JIT` and `CUDA_DISABLE_JIT`",
        Fault::Hang => {
            "if the GPU is only slow to start, raise `--timeout`; otherwise look for Xid errors in `dmesg`, and reboot"
        }
        Fault::CutShort => "run the probe again, and save all of its output",
        Fault::NotStarted => {
            "check the limits on processes and memory, and that the doctor's file may be executed"
        }
        _ => "look for Xid errors in `dmesg` and reboot; if it stays, reinstall the NVIDIA driver",
    }
}

fn unproved(facts: &Facts) -> Option<Finding> {
    let reason = probe_checks::why_unproved(facts)?;
    if witness::is_reported(facts, &NO_START, Level::Error) {
        return None;
    }
    let message = format!("the GPU is required, and no kernel was proved to run: {reason}");
    let advice = "run the probes on the machine with the GPU, or leave out `--require-gpu`";
    Some(Finding::error(Code::ProbeFailed, message).about("required").fix(Fix::new(advice)))
}
