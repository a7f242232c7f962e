//! This machine's driver: each answer of `cuInit`, on the test driver and on NVIDIA's own libcuda.

use crate::support::driver::Driver;
use crate::support::{Sandbox, part};
use crate::{need, no_gpu, says};

pub fn plain_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = \"plain\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    sandbox.write("src/main.rs", "fn main() {}\n");
    sandbox
}

#[test]
fn a_machine_without_a_gpu_gets_one_warning() {
    need!(no_gpu());
    for sandbox in [Sandbox::new(), plain_project()] {
        for flags in [&[][..], &["--no-probe"], &["--deny", "warnings"]] {
            let report = sandbox.report(flags).has_errors(&[]);
            assert_eq!(report.findings().len(), 1, "{report}");
            assert_eq!(report.codes("warning"), ["no-driver"]);
            assert_eq!(report.check("driver-setup"), "skipped");
        }
        sandbox.report(&["--require-gpu"]).has_errors(&["no-driver"]);
    }
}

#[test]
fn the_real_libcuda_without_a_gpu_is_the_one_warning() {
    need!(no_gpu());
    let mut sandbox = Sandbox::new();
    sandbox.set("LD_LIBRARY_PATH", need!(part("compat")).join("cuda-compat"));
    // As root, the first run leaves a /dev/nvidiactl behind, which must not be taken for a GPU.
    for flags in [&[][..], &[], &["--no-probe"]] {
        let report = sandbox.report(flags).has_errors(&[]);
        assert_eq!(report.codes("warning"), ["no-device"], "{report}");
    }
    says(&sandbox.report(&["--require-gpu"]).has_errors(&["no-device"]), "no-device", "error 100");
}

#[test]
fn a_driver_that_starts_overrules_missing_nodes() {
    let mut sandbox = Sandbox::new();
    Driver::desktop().install(&mut sandbox);
    let report = sandbox.report(&["--require-gpu"]).has_errors(&[]);
    assert!(report.codes("warning").is_empty(), "{report}");
    assert_eq!(report.check("driver-setup"), "pass");
}

#[test]
fn every_other_answer_of_cuinit_is_one_error() {
    for (answer, code, text) in [
        (802, "driver-mismatch", "nvidia-fabricmanager"),
        (803, "driver-mismatch", "reboot"),
        (804, "driver-mismatch", "cuda-compat"),
        (999, "driver-mismatch", "nvidia_uvm"),
        (304, "device-permission", "sandbox"),
        (2, "no-device", "ulimit -v"),
        (3, "no-device", "initialization error"),
        (46, "no-device", "pick a free one"),
        (12345, "no-device", "error 12345"),
    ] {
        let mut sandbox = Sandbox::new();
        Driver::desktop().init_error(answer).install(&mut sandbox);
        let report = sandbox.report(&[]).has_errors(&[code]);
        says(&report, code, text);
        assert_eq!(report.check("driver-setup"), "fail");
    }
}

#[test]
fn a_compat_library_in_the_way_is_taken_off_the_path() {
    let mut sandbox = Sandbox::new();
    Driver::desktop().install(&mut sandbox);
    let compat = Driver::desktop().init_error(804).build(&sandbox.dir.join("cuda-13.2/compat/libcuda.so.1"));
    sandbox.prepend("LD_LIBRARY_PATH", &compat.folder);
    let report = sandbox.report(&[]).has_errors(&["driver-mismatch"]);
    sandbox.apply(&report);
    sandbox.report(&["--require-gpu"]).has_errors(&[]);
}

#[test]
fn hidden_gpus_come_back_when_the_variable_is_unset() {
    for list in ["", "-1"] {
        let mut sandbox = Sandbox::new();
        let as_nvidia_does = r#"(getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0)"#;
        Driver::desktop().fails_in("cuInit", as_nvidia_does).install(&mut sandbox);
        sandbox.set("CUDA_VISIBLE_DEVICES", list);
        let report = sandbox.report(&["--require-gpu"]).has_errors(&["no-device"]);
        says(&report, "no-device", "CUDA_VISIBLE_DEVICES");
        sandbox.apply(&report);
        sandbox.report(&["--require-gpu"]).has_errors(&[]);
    }
}

#[test]
fn a_driver_that_crashes_as_it_starts_is_one_finding() {
    let mut sandbox = Sandbox::new();
    Driver::desktop().crashes_in("cuInit").install(&mut sandbox);
    let report = sandbox.report(&[]).has_errors(&["probe-failed"]);
    assert_eq!(report.findings().len(), 1, "{report}");
}

#[test]
fn a_damaged_libcuda_before_a_sound_one_is_taken_off_the_path() {
    let mut sandbox = Sandbox::new();
    Driver::desktop().install(&mut sandbox);
    let folder = sandbox.write("copied/libcuda.so.1", "").with_file_name("");
    sandbox.prepend("LD_LIBRARY_PATH", &folder);
    let mut snapshot = sandbox.doctor(&["snapshot"]).json();
    snapshot["machine"]["has_nvidia_hardware"] = true.into();
    sandbox.write("server.json", snapshot.to_string());
    let report = sandbox.report(&["--against", "server.json"]).has_errors(&["no-driver"]);
    says(&report, "no-driver", "off LD_LIBRARY_PATH");
}
