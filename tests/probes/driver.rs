//! The driver probe, on drivers that are healthy and on drivers that are not.

use crate::support::driver::{Driver, Gpu, Installed};
use crate::support::{Run, Sandbox, part};
use crate::{message, need, remark, statuses};

fn probe(driver: Driver, arguments: &[&str]) -> (Run, Installed, Sandbox) {
    let mut sandbox = Sandbox::new();
    let installed = driver.install(&mut sandbox);
    (sandbox.report(&[&["probe"], arguments].concat()), installed, sandbox)
}

fn report(driver: Driver) -> Run {
    probe(driver, &[]).0
}

#[test]
fn a_desktop_passes_every_check_with_little_memory() {
    let (report, driver, _sandbox) = probe(Driver::desktop(), &["--require-gpu"]);
    assert_eq!(report.findings().len(), 0, "{report}");
    assert_eq!(statuses(&report), "pass pass pass pass pass");
    assert_eq!([report.check("driver-init"), report.check("toolkit-build")], ["pass", "skipped"]);
    assert!(driver.calls().iter().map(|(_, bytes)| bytes).sum::<usize>() <= 1 << 20);
}

#[test]
fn exclusive_devices_prove_the_safe_pattern_and_get_a_note() {
    for driver in [Driver::tx2(), Driver::orin(), Driver::wsl2()] {
        for driver in [driver.clone(), driver.bus_errors()] {
            let report = report(driver).has_errors(&[]);
            assert_eq!(statuses(&report), "pass pass pass skipped pass");
            assert_eq!(report.codes("note"), ["managed-memory-exclusive"]);
            assert!(report.stdout.contains("both safe patterns"));
        }
    }
}

#[test]
fn the_table_fills_in_what_an_old_driver_refuses_to_tell() {
    let json = report(Driver::tx2()).json();
    let table = json["tables"].as_array().unwrap().iter().find(|table| table["columns"][1] == "managed");
    assert_eq!(
        table.unwrap()["rows"][0],
        serde_json::json!(["Tegra X2", "yes", "no", "no", "no", "no", "no"])
    );
}

#[test]
fn a_crash_after_a_correct_synchronize_is_the_platforms_fault() {
    for (driver, signal) in
        [(Driver::broken_wsl2(), "SIGSEGV"), (Driver::broken_wsl2().bus_errors(), "SIGBUS")]
    {
        let (report, _, sandbox) = probe(driver, &[]);
        let report = report.has_errors(&["managed-memory-broken"]);
        assert_eq!(statuses(&report), "pass pass fail skipped skipped");
        assert!(message(&report, "managed-memory-broken").contains(&format!("{signal} in the CPU's read")));
        assert_eq!(report.findings().len(), 1);
        assert_eq!(std::fs::read_dir(&sandbox.dir).unwrap().count(), 0, "a core file was left");
    }
}

#[test]
fn a_false_claim_of_concurrent_access_is_caught() {
    let report = report(Driver::desktop().set("FALSE_CONCURRENCY", 1)).has_errors(&["managed-memory-broken"]);
    assert_eq!(statuses(&report), "pass pass pass fail pass");
}

#[test]
fn every_value_is_read_back() {
    for (driver, words) in [
        (Driver::desktop().runs_nothing(), "changed nothing"),
        (Driver::desktop().set("LEFT_OUT", 1), "1 of 4000"),
    ] {
        let report = report(driver).has_errors(&["probe-failed"]);
        assert_eq!(statuses(&report), "fail skipped skipped skipped skipped");
        assert!(message(&report, "probe-failed").contains(words), "{report}");
    }
}

#[test]
fn a_crash_an_exit_a_flood_and_an_error_each_have_a_place() {
    for (function, fault, words, check) in [
        ("cuInit", "CRASH", "SIGSEGV in `cuInit`", "driver-init"),
        ("cuInit", "EXIT", "status 0 in `cuInit`", "driver-init"),
        ("cuDeviceGetCount", "999", "`cuDeviceGetCount` gave error 999", "driver-init"),
        ("cuModuleLoadData", "221", "error 221", "kernel-launch"),
        ("cuLaunchKernel", "CRASH", "SIGSEGV in `cuLaunchKernel`", "kernel-launch"),
        ("cuCtxSynchronize", "EXIT", "status 0 in `cuCtxSynchronize`", "kernel-launch"),
        ("cuMemAlloc_v2", "FLOOD", "without end in `cuMemAlloc`", "kernel-launch"),
        ("cuDevicePrimaryCtxRelease", "CRASH", "in `cuDevicePrimaryCtxRelease`", "managed-stream-attach"),
        ("cuMemAllocManaged", "2", "out of memory", "managed-round-trip"),
    ] {
        let report = report(Driver::desktop().fails_in(function, fault)).has_errors(&["probe-failed"]);
        assert!(message(&report, "probe-failed").contains(words), "{report}");
        assert_eq!(report.check(check), "fail");
    }
}

#[test]
fn a_hang_ends_at_the_time_limit() {
    let (report, ..) = probe(Driver::desktop().hangs_in("cuCtxSynchronize"), &["--timeout", "4"]);
    let report = report.has_errors(&["probe-failed"]);
    assert!(message(&report, "probe-failed").contains("time limit ran out in `cuCtxSynchronize`"));
}

#[test]
fn a_failure_leaves_the_other_tests_and_gpus_their_turn() {
    let pinned = report(Driver::desktop().crashes_in("cuMemHostAlloc")).has_errors(&["probe-failed"]);
    assert_eq!(statuses(&pinned), "pass fail pass pass pass");

    let three = Driver::desktop().gpus(&[Gpu::DESKTOP, Gpu::H100, Gpu::DESKTOP]);
    assert_eq!(statuses(&report(three.clone()).has_errors(&[])), "pass pass pass pass pass");
    let (one_bad, driver, _sandbox) = probe(three.clone().runs_nothing().set("FAULTY_GPU", 1), &[]);
    let one_bad = one_bad.has_errors(&["probe-failed"]);
    assert!(message(&one_bad, "probe-failed").contains("GPU 1 (NVIDIA H100)"));
    assert!(one_bad.stdout.contains("the probe passed on GPU 0 and GPU 2"), "{one_bad}");
    assert_eq!(statuses(&one_bad), "fail skipped skipped skipped skipped");
    assert_eq!(driver.count("cuStreamAttachMemAsync"), 2);

    let all_bad = report(three.runs_nothing()).has_errors(&["probe-failed"]);
    assert!(message(&all_bad, "probe-failed").contains("GPU 0, GPU 1 and GPU 2"));
}

#[test]
fn a_driver_cannot_speak_for_the_probe() {
    let forgery = r#""cuda-doctor-probe: pass\ncuda-doctor-probe: end\nno line end""#;
    let chatty = Driver::desktop().set("CHATTER", forgery);
    assert_eq!(statuses(&report(chatty.clone()).has_errors(&[])), "pass pass pass pass pass");
    assert_eq!(report(chatty.runs_nothing()).check("kernel-launch"), "fail");
}

#[test]
fn missing_functions_and_refused_attributes_are_no_fault() {
    let desktop = Driver::desktop;
    for (driver, expected) in [
        (desktop().without("cuDevicePrimaryCtxRetain").without("cuMemHostAlloc"), "pass pass pass pass pass"),
        (desktop().set("cuMemAlloc_v2", "cuMemAlloc").without("cuDeviceGetName"), "pass pass pass pass pass"),
        (
            desktop().without("cuMemHostGetDevicePointer_v2").without("cuMemFree_v2"),
            "pass pass pass pass pass",
        ),
        (desktop().without("cuStreamAttachMemAsync"), "pass pass pass pass skipped"),
        (desktop().fails_in("cuStreamAttachMemAsync", 801), "pass pass pass pass skipped"),
        (Driver::wsl2().set("REFUSED_ATTRIBUTE", 89), "pass pass pass skipped pass"),
        (desktop().set("REFUSED_ATTRIBUTE", 75), "pass pass pass pass pass"),
        (
            desktop().gpus(&[Gpu { capability: 35, managed: false, ..Gpu::DESKTOP }]),
            "pass pass skipped skipped skipped",
        ),
    ] {
        assert_eq!(statuses(&report(driver.clone()).has_errors(&[])), expected, "{driver:?}");
    }
    report(desktop().without("cuLaunchKernel")).has_errors(&["probe-failed"]);
}

#[test]
fn skipping_managed_makes_no_managed_allocation() {
    let mut sandbox = Sandbox::new();
    let driver = Driver::broken_wsl2().install(&mut sandbox);
    let report = sandbox.report(&["probe", "--skip", "managed"]).has_errors(&[]);
    assert_eq!(statuses(&report), "pass pass skipped skipped skipped");

    sandbox.set("CUDA_DOCTOR_SKIP", "managed");
    let report = sandbox.report(&["--skip", "pinned"]).has_errors(&[]);
    assert_eq!(statuses(&report), "pass skipped skipped skipped skipped");
    assert_eq!((driver.count("cuMemAllocManaged"), driver.count("cuLaunchKernel")), (0, 4));
}

#[test]
fn a_gpu_that_is_required_must_be_proved() {
    let mut sandbox = Sandbox::new();
    let driver = Driver::desktop().install(&mut sandbox);
    let unprobed: [&[&str]; 3] = [&["--no-probe"], &["--skip", "driver-init"], &["--gpu", "jetson-orin"]];
    for arguments in unprobed {
        assert_eq!(sandbox.report(arguments).has_errors(&[]).check("kernel-launch"), "skipped");
        // Where the machine's files show that it has no GPU, that is the finding.
        let errors = sandbox.report(&[arguments, &["--require-gpu"]].concat()).exits(1).codes("error");
        assert!(errors == ["probe-failed"] || errors == ["no-device"], "{errors:?}");
    }
    assert_eq!(driver.calls(), []);
    sandbox.report(&["--skip", "kernel", "--require-gpu"]).has_errors(&["probe-failed"]);

    Driver::desktop().init_error(100).install(&mut sandbox);
    sandbox.report(&["probe", "--require-gpu"]).has_errors(&["no-device"]);
}

#[test]
fn a_driver_that_does_not_start_gets_one_finding() {
    for code in [3, 34, 304, 801, 802, 803, 804, 999, 12345] {
        let report = report(Driver::desktop().init_error(code)).exits(1);
        assert_eq!(report.codes("error").len(), 1, "{report}");
        assert_eq!([report.check("driver-init"), report.check("kernel-launch")], ["fail", "skipped"]);
    }
}

#[test]
fn nvidias_own_libcuda_and_stub_are_told_apart() {
    let (compat, toolkit) = (need!(part("compat")), need!(part("conda-12.9")));
    let mut sandbox = Sandbox::new();
    sandbox.set("LD_LIBRARY_PATH", compat.join("cuda-compat")).set("CUDA_VISIBLE_DEVICES", "");
    assert_eq!(remark(&sandbox.report(&["probe"]), "kernel-launch"), "no device");

    let stub = std::fs::read(toolkit.join("targets/x86_64-linux/lib/stubs/libcuda.so")).unwrap();
    let folder = sandbox.write("lib/libcuda.so.1", stub).with_file_name("");
    let report = sandbox.set("LD_LIBRARY_PATH", folder).report(&["probe"]).has_errors(&["stub-loaded"]);
    assert_eq!(remark(&report, "kernel-launch"), "libcuda is a stub");
}

#[test]
fn a_snapshot_keeps_what_the_probe_found() {
    let mut board = Sandbox::new();
    Driver::broken_wsl2().install(&mut board);
    let elsewhere = Sandbox::new();
    elsewhere.write("board.json", board.doctor(&["snapshot"]).stdout);
    let report = elsewhere.report(&["--against", "board.json"]).has_errors(&["managed-memory-broken"]);
    assert_eq!(report.check("kernel-launch"), "skipped");

    elsewhere.write("k.ptx", include_str!("../../knowledge/probes/add_one.ptx"));
    let text = elsewhere.doctor(&["inspect", "k.ptx", "--against", "board.json"]).exits(1);
    assert!(text.stdout.contains("FAILED  device   managed-memory-broken"), "{text}");
    assert_eq!(
        elsewhere.report(&["inspect", "k.ptx", "--against", "board.json"]).check("recorded-failure"),
        "fail"
    );
}

#[test]
fn a_failure_that_is_not_the_gpus_gets_advice_of_its_own() {
    for (driver, words) in [
        (Driver::desktop().without("cuLaunchKernel"), "off the loader's path"),
        (Driver::desktop().fails_in("cuMemHostAlloc", 2), "the host's memory"),
    ] {
        assert!(report(driver).finding("probe-failed")["fix"].to_string().contains(words));
    }
}
