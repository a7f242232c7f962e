//! The toolkit probe, built by real toolkits.

use crate::support::driver::{Driver, Gpu, Runtime};
use crate::support::{Sandbox, part};
use crate::{message, need, remark, with_toolkit, write_project};

#[test]
fn each_toolkit_builds_it_with_no_gpu_and_no_setup() {
    for (name, bin) in [("conda-12.0", "bin"), ("conda-13.2", "bin"), ("wheel-13.0", "nvidia/cu13/bin")] {
        let mut sandbox = Sandbox::new();
        sandbox.prepend("PATH", need!(part(name)).join(bin));
        Driver::desktop().init_error(100).install(&mut sandbox);
        let report = sandbox.report(&["probe"]);
        assert_eq!(
            [report.check("toolkit-build"), report.check("toolkit-run")],
            ["pass", "skipped"],
            "{report}"
        );
    }
}

#[test]
fn it_has_a_managed_round_trip_of_its_own() {
    let (mut sandbox, driver) = with_toolkit(&need!(part("conda-12.9")), 12090, &Driver::wsl2());
    let alone = ["probe", "--skip", "driver-init"];
    assert_eq!(sandbox.report(&alone).has_errors(&[]).check("toolkit-run"), "pass");
    assert_eq!((driver.count("cuMemAllocManaged"), driver.count("cuLaunchKernel")), (1, 2));

    let report = |sandbox: &mut Sandbox, driver: Driver, arguments: &[&str]| {
        driver.build(&sandbox.home().join("test-driver/libcuda.so.1"));
        sandbox.report(&[&alone, arguments].concat())
    };
    for broken in
        [Driver::wsl2().set("BROKEN_MANAGED", 1), Driver::wsl2().set("BROKEN_MANAGED", 1).bus_errors()]
    {
        let broken = report(&mut sandbox, broken, &[]).has_errors(&["managed-memory-broken"]);
        assert_eq!(broken.check("toolkit-run"), "fail");
    }
    for (driver, words) in [
        (Driver::desktop().runs_nothing(), "changed nothing"),
        (Driver::desktop().fails_in("cuCtxSynchronize", "EXIT"), "status 0 in `cudaDeviceSynchronize`"),
        (Driver::desktop().hangs_in("cuMemAlloc_v2"), "ran out in `cudaMalloc`"),
    ] {
        let failed = report(&mut sandbox, driver, &["--timeout", "4"]).has_errors(&["probe-failed"]);
        assert!(message(&failed, "probe-failed").contains(words), "{failed}");
    }
}

#[test]
fn a_fault_that_both_probes_meet_is_one_finding() {
    let (mut sandbox, _) = with_toolkit(&need!(part("conda-13.2")), 13020, &Driver::desktop());
    let healthy = sandbox.report(&[]).has_errors(&[]);
    assert!(remark(&healthy, "toolkit-build").contains("for sm_86"));
    assert_eq!(healthy.check("toolkit-run"), "pass");
    let library = sandbox.home().join("test-driver/libcuda.so.1");
    for (driver, code) in [
        (Driver::desktop().runs_nothing(), "probe-failed"),
        (Driver::desktop().fails_in("cuMemAlloc_v2", 999), "probe-failed"),
        (Driver::desktop().set("BROKEN_MANAGED", 1), "managed-memory-broken"),
        (Driver::desktop().version(12020), "driver-too-old"),
    ] {
        driver.build(&library);
        assert_eq!(sandbox.report(&[]).has_errors(&[code]).check("toolkit-run"), "fail");
    }

    // A project that needs no toolkit is not broken by one.
    sandbox.write("Cargo.toml", "[package]\nname = \"plain\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    sandbox.write("src/main.rs", "fn main() {}\n");
    sandbox.report(&[]).has_errors(&[]);
    sandbox.set("NVCC_APPEND_FLAGS", "--no-such-flag");
    assert_eq!(sandbox.report(&[]).has_errors(&[]).check("toolkit-build"), "fail");
}

#[test]
fn skipping_managed_holds_for_the_toolkit_probe_and_its_cache() {
    let (mut sandbox, driver) = with_toolkit(&need!(part("conda-13.2")), 13020, &Driver::desktop());
    sandbox.report(&["probe"]).has_errors(&[]);
    assert_eq!(driver.count("cuMemAllocManaged"), 5);

    driver.forget_calls();
    assert_eq!(sandbox.report(&["probe", "--skip", "managed"]).check("toolkit-run"), "pass");
    let cached = sandbox.set("CUDA_DOCTOR_SKIP", "managed").report(&[]);
    assert!(remark(&cached, "toolkit-build").contains("cached"));
    assert_eq!((cached.check("toolkit-run").as_str(), driver.count("cuMemAllocManaged")), ("pass", 0));
}

#[test]
fn it_fails_where_the_projects_architectures_would() {
    let h100 = Driver::desktop().gpus(&[Gpu::H100]).version(13000);
    let (sandbox, _) = with_toolkit(&need!(part("conda-13.2")), 13020, &h100);
    for (flags, errors) in [
        ("-gencode=arch=compute_80,code=sm_80", &["no-kernel-image"][..]),
        ("-arch=compute_80", &["ptx-too-new"]),
        ("-gencode=arch=compute_90,code=sm_90", &[]),
    ] {
        write_project(&sandbox, &[flags]);
        for command in [&["probe"][..], &[]] {
            let report = sandbox.report(command).has_errors(errors);
            assert_eq!(
                report.check("toolkit-run"),
                if errors.is_empty() { "pass" } else { "fail" },
                "{report}"
            );
        }
    }
}

#[test]
fn a_compiler_that_is_too_new_is_named_and_the_fix_is_verified() {
    let (toolkit, gcc) = (need!(part("conda-12.9")), need!(part("gcc-15")));
    let compiler = gcc.join("bin/x86_64-conda-linux-gnu-g++");
    let mut sandbox = Sandbox::new();
    sandbox.prepend("PATH", toolkit.join("bin")).set("CXX", &compiler);
    let report = sandbox.report(&["probe"]).has_errors(&["host-compiler"]);
    assert_eq!(report.check("toolkit-build"), "fail");
    assert_eq!(report.finding("host-compiler")["fix"]["verified"], true, "{report}");
    sandbox.apply(&report);
    assert_eq!(sandbox.report(&["probe"]).has_errors(&[]).check("toolkit-build"), "pass");

    // A script that names its own compiler is not judged by `CXX`.
    write_project(&sandbox, &["-ccbin", "/usr/bin/g++"]);
    assert_eq!(
        sandbox.set("CXX", compiler).report(&["probe"]).has_errors(&[]).check("toolkit-build"),
        "pass"
    );
}

#[test]
fn a_gpu_that_the_toolkit_has_dropped_is_an_unsupported_architecture() {
    let pascal = Driver::desktop().gpus(&[Gpu { capability: 61, ..Gpu::DESKTOP }]);
    let (sandbox, _) = with_toolkit(&need!(part("conda-13.2")), 13020, &pascal);
    sandbox.report(&["probe"]).has_errors(&["unsupported-arch"]);
}

#[test]
fn no_build_runs_no_program_that_the_project_names() {
    let mut sandbox = Sandbox::new();
    sandbox.prepend("PATH", need!(part("conda-12.9")).join("bin"));
    Driver::desktop().init_error(100).install(&mut sandbox);
    let witness = sandbox.home().join("ran");
    let tool = sandbox.write_script("tools/g++", &format!("touch {}; exit 1", witness.display()));
    let tool = tool.to_str().unwrap();
    write_project(&sandbox, &["-ccbin", tool]);
    assert_eq!(sandbox.report(&["--no-build"]).check("toolkit-build"), "skipped");

    write_project(&sandbox, &[]);
    let flags = format!("-ccbin {tool}");
    for (name, value) in [("NVCC", tool), ("CXX", tool), ("NVCC_CCBIN", tool), ("NVCC_APPEND_FLAGS", &flags)]
    {
        sandbox.write(".cargo/config.toml", format!("[env]\n{name} = {value:?}\n"));
        sandbox.report(&["--no-build"]).json();
    }
    assert!(!witness.exists());
}

#[test]
fn an_nvcc_that_hangs_or_lies_is_not_a_pass() {
    let nvcc = need!(part("conda-12.9")).join("bin/nvcc");
    for (body, words) in [("exec sleep 600", "did not finish in time"), ("exit 0", "wrote no program")] {
        let mut sandbox = Sandbox::new();
        let script = format!("case \"$*\" in *cuda-probe.cu*) {body};; esac; exec {} \"$@\"", nvcc.display());
        let folder = sandbox.write_script("bin/nvcc", &script).with_file_name("");
        let report = sandbox.prepend("PATH", folder).report(&["probe", "--timeout", "3"]);
        assert!(message(&report.has_errors(&["probe-failed"]), "probe-failed").contains(words));
    }
}

#[test]
fn a_toolkit_in_an_inactive_environment_gives_no_error() {
    let root = need!(part("conda-13.2"));
    let mut sandbox = Sandbox::new();
    sandbox.write(sandbox.home().join(".conda/environments.txt"), root.to_str().unwrap());
    Runtime::of(13020).install(&mut sandbox);
    Driver::desktop().version(12020).install(&mut sandbox);
    assert_eq!(sandbox.report(&[]).has_errors(&[]).codes("warning"), ["driver-too-old"]);
    sandbox.prepend("PATH", root.join("bin"));
    sandbox.report(&[]).has_errors(&["driver-too-old"]);
}

#[test]
fn it_builds_beside_a_root_whose_gpu_nvcc_has_dropped() {
    let mut sandbox = Sandbox::new();
    sandbox.prepend("PATH", need!(part("conda-13.2")).join("bin"));
    sandbox.write("root/etc/nv_tegra_release", "# R28 (release), REVISION: 2.1\n");
    sandbox.write("root/proc/device-tree/compatible", "nvidia,quill\0nvidia,tegra186\0");
    assert_eq!(sandbox.report(&["--root", "root"]).check("toolkit-build"), "pass");
}

#[test]
fn a_toolkit_that_cannot_link_either_is_no_verified_fix() {
    let real = need!(part("wheel-13.0")).join("nvidia/cu13");
    for (parts, flags) in [(&["include", "nvvm"][..], &["--no-probe"][..]), (&["include"], &[])] {
        let mut sandbox = Sandbox::new();
        let [first, other] = [("first", parts), ("other", &["include", "nvvm"])].map(|(name, parts)| {
            let root = sandbox.dir.join(name);
            std::fs::create_dir_all(root.join("bin")).unwrap();
            let programs = std::fs::read_dir(real.join("bin")).unwrap().map(|entry| entry.unwrap().path());
            for file in programs.chain(parts.iter().map(|part| real.join(part))) {
                std::os::unix::fs::symlink(&file, root.join(file.strip_prefix(&real).unwrap())).unwrap();
            }
            root
        });
        sandbox.prepend("PATH", first.join("bin")).set("CUDA_INSTALL_PATH", other);
        let report = sandbox.report(flags).has_errors(&["toolkit-incomplete"]);
        assert_eq!(report.finding("toolkit-incomplete")["fix"]["verified"], false, "{report}");
    }
}
