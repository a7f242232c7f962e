//! The plain command outside a project.

use crate::support::{Sandbox, part};
use crate::{gcc_15, install, link, need, using};

#[test]
fn no_toolkit_and_no_cargo_is_no_error() {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", "/nowhere");
    assert_eq!(sandbox.report(&[]).has_errors(&[]).check("toolkit"), "skipped");
}

#[test]
fn a_compiler_that_is_too_new_is_replaced_and_proved() {
    let gcc = gcc_15(&need!(part("gcc-15")));
    let mut newer = using(Sandbox::new(), &need!(part("conda-13.2")));
    assert_eq!(newer.set("CXX", &gcc).report(&["--no-probe"]).has_errors(&[]).check("host-compiler"), "pass");

    let mut sandbox = using(Sandbox::new(), &need!(part("conda-12.0")));
    let report = sandbox.set("CXX", &gcc).report(&["--no-probe"]).has_errors(&["host-compiler"]);
    assert_eq!(report.finding("host-compiler")["fix"]["verified"], true, "{report}");
    sandbox.apply(&report);
    assert_eq!(sandbox.report(&["--no-probe"]).has_errors(&[]).check("host-compiler"), "pass");
}

#[test]
fn a_missing_cross_compiler_is_named() {
    let mut sandbox = using(Sandbox::new(), &need!(part("wheel-13.0")).join("nvidia/cu13"));
    sandbox.set("CXX_aarch64_unknown_linux_gnu", "aarch64-none-g++");
    let report = sandbox.report(&["--no-probe", "--no-verify", "--target", "aarch64-unknown-linux-gnu"]);
    let finding = report.has_errors(&["host-compiler"]).finding("host-compiler");
    assert_eq!(finding["message"], "nvcc cannot run its cross compiler, `aarch64-none-g++`");
}

#[test]
fn an_nvcc_that_fails_hangs_or_never_stops_printing_is_named() {
    for (body, said) in [
        ("exit 3", "status 3"),
        ("exec yes", "without end"),
        ("exec sleep 600", "in time"),
        ("[ $1 = --list-gpu-code ] && exec yes; true", "architectures"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write_script("cuda/bin/nvcc", body);
        let root = sandbox.dir.join("cuda");
        let report = using(sandbox, &root).report(&["--timeout", "5"]).has_errors(&["toolkit-incomplete"]);
        assert!(report.finding("toolkit-incomplete")["message"].as_str().unwrap().contains(said), "{report}");
    }
}

#[test]
fn each_missing_part_of_a_real_toolkit_is_named() {
    let real = need!(part("wheel-13.0")).join("nvidia/cu13");
    for (left_out, said) in [("nvvm", "`cicc`"), ("include", "headers"), ("lib", "runtime library"), ("", "")]
    {
        let sandbox = Sandbox::new();
        let root = sandbox.dir.join("cuda");
        for folder in ["include", "lib", "nvvm"].into_iter().filter(|folder| *folder != left_out) {
            link(real.join(folder), root.join(folder));
        }
        for entry in std::fs::read_dir(real.join("bin")).unwrap().map(Result::unwrap) {
            link(entry.path(), root.join("bin").join(entry.file_name()));
        }
        let expected: &[&str] = if left_out.is_empty() { &[] } else { &["toolkit-incomplete"] };
        let report = using(sandbox, &root).report(&["--no-probe"]).has_errors(expected);
        assert!(report.stdout.contains(said), "{report}");
    }
}

#[test]
fn a_declared_gpu_outside_the_toolkits_range_is_reported() {
    let (older, newer) = (need!(part("conda-12.0")), need!(part("conda-13.2")));
    let judge = |sandbox: &Sandbox, gpu| sandbox.report(&["--no-probe", "--gpu", gpu]);
    let mut sandbox = using(Sandbox::new(), &newer);
    judge(&sandbox, "sm_86").has_errors(&[]);
    install(&sandbox, &[&older]);
    let report = judge(&sandbox, "sm_61").has_errors(&["unsupported-arch"]);
    sandbox.apply(&report);
    judge(&sandbox, "sm_61").has_errors(&[]);
    assert_eq!(judge(&sandbox, "sm_120").has_errors(&[]).finding("unsupported-arch")["level"], "warning");
}

#[test]
fn a_variable_that_names_another_release_is_a_warning() {
    let mut sandbox = using(Sandbox::new(), &need!(part("conda-13.2")));
    let report = sandbox.set("CUDA_HOME", need!(part("conda-12.9"))).report(&["--no-probe"]).has_errors(&[]);
    assert_eq!(report.finding("mixed-toolkits")["level"], "warning");
    sandbox.apply(&report);
    assert!(!sandbox.report(&["--no-probe"]).stdout.contains("mixed-toolkits"));
}
