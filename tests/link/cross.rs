//! Builds for aarch64, with the real nvcc, cross compiler and NVIDIA's aarch64 runtime.

use std::path::PathBuf;

use crate::support::{Sandbox, copy_folder, part, program};
use crate::{Linker, cures, diagnose, need, project};

const TARGET: &str = "--target=aarch64-unknown-linux-gnu";
const LINKER: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER";
const RUNNER: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER";

/// A fixture, and the folder of the target's libraries in a toolkit that `CUDA_PATH` names.
fn cross_project(name: &str) -> Option<(Sandbox, PathBuf)> {
    let compiler = program("aarch64-linux-gnu-g++").and(program("aarch64-linux-gnu-gcc"))?;
    let mut sandbox = project(name, &part("wheel-13.0")?.join("nvidia/cu13"), Linker::Lld);
    let root = sandbox.home().join("cuda-cross");
    let target = root.join("targets/sbsa-linux");
    copy_folder(&part("wheel-aarch64")?.join("nvidia/cu13"), &target);
    // No package that can be fetched here holds the driver's stub for aarch64.
    let stub = sandbox.write(
        target.join("lib/stubs/stub.c"),
        "int cuInit() { return 34; } int cuMemGetAccess() { return 34; }",
    );
    let library = stub.with_file_name("libcuda.so");
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", stub.to_str()?, "-o", library.to_str()?];
    sandbox.run(compiler, &flags).exits(0);
    sandbox.set("CUDA_PATH", root).set("RUSTC", part("rust-aarch64")?.join("bin/rustc"));
    sandbox.set("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc");
    Some((sandbox, target.join("lib")))
}

#[test]
fn a_driver_call_is_cured_for_the_target_and_the_probe_runs_there() {
    let (mut sandbox, libraries) = need!(cross_project("driver-call"));
    need!(program("qemu-aarch64"));
    sandbox.set(LINKER, "aarch64-linux-gnu-gcc");
    let report = cures(&mut sandbox, &[TARGET], &["library-not-found", "missing-library"]);
    assert_eq!(report.finding("missing-library")["library_dir"], libraries.join("stubs").to_str().unwrap());
    let program = "target/aarch64-unknown-linux-gnu/debug/access";
    assert!(sandbox.run("readelf", &["-h", program]).stdout.contains("AArch64"));

    // NVIDIA's runtime starts under qemu, and finds no driver there.
    let report =
        sandbox.set(RUNNER, "qemu-aarch64 -L /usr/aarch64-linux-gnu").report(&[TARGET]).has_errors(&[]);
    assert_eq!(
        (report.check("toolkit-build"), report.codes("warning")),
        ("pass".into(), vec!["no-driver".into()])
    );
}

#[test]
fn the_hosts_linker_is_replaced_by_the_cross_compiler() {
    let (mut sandbox, libraries) = need!(cross_project("runtime-asked"));
    sandbox.write("build.rs", sandbox.read("build.rs").replace("=cudart", "=cudart_static"));
    sandbox.set("RUSTFLAGS", format!("-L{}", libraries.display())).set(LINKER, "cc");
    let report = cures(&mut sandbox, &[TARGET], &["wrong-cpu"]);
    assert!(
        report.finding("wrong-cpu")["fix"]["env"][LINKER]
            .as_str()
            .unwrap()
            .ends_with("aarch64-linux-gnu-gcc")
    );
}

#[test]
fn an_object_from_the_hosts_compiler_is_built_again_for_the_target() {
    let (mut sandbox, libraries) = need!(cross_project("foreign-object"));
    sandbox.set("RUSTFLAGS", format!("-L{}", libraries.display())).set(LINKER, "aarch64-linux-gnu-gcc");
    cures(&mut sandbox, &[TARGET], &["wrong-cpu"]);
}

#[test]
fn a_library_for_another_cpu_is_passed_by() {
    let (toolkit, foreign) =
        (need!(part("conda-12.9")), need!(part("wheel-aarch64")).join("nvidia/cu13/lib"));
    for linker in crate::BOTH {
        let mut sandbox = project("runtime-asked", &toolkit, linker);
        sandbox.write("build.rs", sandbox.read("build.rs").replace("=cudart", "=cudart_static"));
        cures(sandbox.set("LIBRARY_PATH", &foreign), &[], &["wrong-cpu"]);
    }
}

#[test]
fn a_program_for_this_machine_does_not_suit_a_jetson() {
    let toolkit = need!(part("conda-12.9"));
    let mut sandbox = project("runtime-asked", &toolkit, Linker::Lld);
    sandbox.set("LIBRARY_PATH", toolkit.join("targets/x86_64-linux/lib"));
    assert!(
        diagnose(&sandbox, &["--gpu=jetson-orin"]).exits(1).codes("error").contains(&"wrong-cpu".to_owned())
    );
}

#[test]
fn the_folders_for_rustc_and_for_a_cross_linker_share_rustflags() {
    let (mut sandbox, libraries) = need!(cross_project("runtime-asked"));
    sandbox.set("PATH", Sandbox::new().env["PATH"].clone());
    let lines =
        ["cuda", "static=cudart_static"].map(|name| format!("println!(\"cargo:rustc-link-lib={name}\");"));
    sandbox.write("build.rs", format!("fn main() {{ {} }}", lines.concat()));
    let report = diagnose(&sandbox, &[TARGET, "--no-build"]);
    let flags = report.finding("library-not-found")["fix"]["env"]["RUSTFLAGS"].clone();
    assert_eq!(flags, format!("-Lnative={0}/stubs -Lnative={0}", libraries.display()), "{report}");
}
