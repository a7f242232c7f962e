//! `snapshot` and `--against`.

use serde_json::{Value, json};

use crate::support::driver::{Driver, Gpu};
use crate::support::{Run, Sandbox, fixture};
use crate::{machine_rows, says};

fn verdict(report: &Run) -> (Option<i32>, [Vec<String>; 3]) {
    (report.status, ["error", "warning", "note"].map(|level| report.codes(level)))
}

#[test]
fn a_snapshot_gives_the_findings_of_its_machine() {
    for (driver, errors) in [
        (Some(Driver::desktop()), &[][..]),
        (Some(Driver::orin()), &[]),
        (Some(Driver::desktop().init_error(803)), &["driver-mismatch"]),
        (Some(Driver::desktop().init_error(34)), &["stub-loaded"]),
        (Some(Driver::desktop().runs_nothing()), &["probe-failed"]),
        (Some(Driver::broken_wsl2()), &["managed-memory-broken"]),
        (None, &[]),
    ] {
        let (mut there, here) = (Sandbox::new(), Sandbox::new());
        if let Some(driver) = driver {
            driver.install(&mut there);
        }
        here.write("there.json", there.doctor(&["snapshot"]).exits(0).stdout);
        let (own, replayed) =
            (there.report(&[]).has_errors(errors), here.report(&["--against", "there.json"]));
        assert_eq!(verdict(&own), verdict(&replayed), "{own}\n{replayed}");
        assert_eq!(machine_rows(&own), machine_rows(&replayed));
    }
}

#[test]
fn a_snapshot_obeys_no_probe_and_skip() {
    let mut sandbox = Sandbox::new();
    let driver = Driver::desktop().gpus(&[Gpu::H100]).install(&mut sandbox);
    sandbox.doctor(&["snapshot", "--no-probe"]).exits(0);
    assert!(driver.calls().is_empty());
    let snapshot = sandbox.doctor(&["snapshot", "--skip", "managed"]).exits(0).json();
    assert_eq!(snapshot["machine"]["gpus"][0]["capability"], "sm_90");
    assert_eq!(driver.count("cuMemAllocManaged"), 0);
}

#[test]
fn a_snapshot_names_no_user_host_or_card() {
    let mut sandbox = Sandbox::named("mallory");
    Driver::desktop().install(&mut sandbox);
    let home = sandbox.home().to_str().unwrap().to_owned();
    for folder in ["/home/trent/lib", "/scratch/mallory/lib", "/net/gpubox7/lib", &home] {
        sandbox.prepend("LD_LIBRARY_PATH", folder);
    }
    sandbox.set("USER", "mallory").set("HOSTNAME", "gpubox7").set("API_TOKEN", "hunter2");
    sandbox.set("CUDA_VISIBLE_DEVICES", "GPU-8f6d2c1a-0b1c-4d5e-9f00-123456789abc");
    let text = sandbox.doctor(&["snapshot"]).exits(0).stdout;
    for secret in ["trent", "mallory", "gpubox7", "hunter2", "API_TOKEN", "8f6d2c1a", &home] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
    assert!(text.contains("/~/test-driver/libcuda.so.1"), "{text}");
}

/// Version 0.1.0 wrote these. Each of their values still has a field of its name, and so still counts.
#[test]
fn a_version_1_snapshot_opens_whole() {
    let sandbox = Sandbox::new();
    for (name, errors, row) in [
        ("snapshot-v1", &[][..], "Jetson Orin, JetPack 6, L4T 36.4.3 | sm_87 | 12.6 | 2.35"),
        ("snapshot-v1-failing", &["managed-memory-broken"], "Linux (container) | sm_61 | 11.2 | 2.36"),
    ] {
        let text = std::fs::read_to_string(fixture(&format!("roots/{name}.json"))).unwrap();
        sandbox.write("old.json", &text);
        let report = sandbox.report(&["--against", "old.json"]).has_errors(errors);
        assert_eq!(machine_rows(&report), [row]);
        let old: Value = serde_json::from_str(&text).unwrap();
        let again = sandbox.doctor(&["snapshot", "--against", "old.json"]).exits(0).json();
        assert_kept(&old["machine"], &again["machine"], "machine");
    }
}

fn assert_kept(old: &Value, new: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, old)| assert_kept(old, &new[name], &format!("{place}.{name}")))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, old)| assert_kept(old, &new[index], place))
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn unknown_fields_and_other_encodings_are_read() {
    let sandbox = Sandbox::new();
    let machine =
        json!({ "driver_cuda": "12.2", "colour": "green", "driver_run": { "start": { "failed": 803 } } });
    let text = format!("\u{feff}{:#}\r\n", json!({ "schema": 1, "later": [1], "machine": machine }));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("café box.json", bytes);
        let report = sandbox.report(&["--against", "café box.json"]).has_errors(&["driver-mismatch"]);
        says(&report, "driver-mismatch", "café box.json");
    }
}

#[test]
fn a_snapshot_of_many_megabytes_opens() {
    let sandbox = Sandbox::new();
    let padded =
        json!({ "schema": 1, "machine": { "driver_cuda": "12.2" } }).to_string() + &" ".repeat(5 << 20);
    sandbox.write("large.json", padded);
    sandbox.report(&["lint", "--against", "large.json"]).exits(0);
}

#[test]
fn what_is_no_snapshot_is_refused_by_name() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        (r#"{ "schema": 2, "machine": {} }"#, "version 2"),
        (r#"{ "schema": 1, "checks": [], "findings": [] }"#, "`machine`"),
        (r#"{ "schema": 1, "machine": { "glibc": "new" } }"#, "damaged"),
        (r#"{ "schema": 1, "mach"#, "snapshot"),
        (&"[".repeat(200_000), "snapshot"),
        ("", "snapshot"),
    ] {
        sandbox.write("bad.json", text);
        let run = sandbox.doctor(&["--against", "bad.json"]).exits(2);
        assert!(run.stderr.contains("bad.json") && run.stderr.contains(cause), "{run}");
    }
    sandbox.doctor(&["--against", "missing.json"]).exits(2);
}

#[test]
fn error_801_is_about_permission_only_on_a_jetson() {
    let mut sandbox = Sandbox::new();
    Driver::orin().init_error(801).install(&mut sandbox);
    let mut snapshot = sandbox.doctor(&["snapshot"]).exits(0).json();
    let machine = snapshot["machine"].as_object_mut().unwrap();
    machine.retain(|field, _| !["nodes", "container", "kernel"].contains(&field.as_str()));
    sandbox.write("desktop.json", snapshot.to_string());
    sandbox.report(&["--against", "desktop.json"]).has_errors(&["no-device"]);

    sandbox.write("root/etc/nv_tegra_release", "# R35 (release), REVISION: 4.1\n");
    let jetson = sandbox.doctor(&["snapshot", "--root", "root"]).exits(0).json();
    snapshot["machine"]["platform"] = jetson["machine"]["platform"].clone();
    sandbox.write("jetson.json", snapshot.to_string());
    let report = sandbox.report(&["--against", "jetson.json"]).has_errors(&["device-permission"]);
    says(&report, "device-permission", "usermod -aG video");
}
