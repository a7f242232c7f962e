//! Libraries that are not asked for, not found, misplaced or too new.

use serde_json::json;

use crate::support::{Sandbox, part, program};
use crate::{BOTH, Linker, cured_by_fix, cures, cures_everywhere, diagnose, need, project};

#[test]
fn a_driver_call_gets_libcuda_and_the_stubs_folder() {
    let toolkit = need!(part("conda-12.9"));
    let (sandbox, report) = cures_everywhere("driver-call", &toolkit, &["missing-library"]);
    let finding = report.finding("missing-library");
    let target = toolkit.join("targets/x86_64-linux");
    assert_eq!(finding["symbols"], json!(["cuMemGetAccess"]));
    assert_eq!((&finding["library"], &finding["header"]), (&json!("cuda"), &json!("cuda.h")));
    assert_eq!(finding["include_dir"], json!(target.join("include")));
    assert_eq!(finding["fix"]["env"], json!({ "LIBRARY_PATH": target.join("lib/stubs") }));
    assert!(finding["notes"][0].as_str().unwrap().contains("access.o in libaccess.a"), "{report}");
    assert!(sandbox.read("build.rs").ends_with("    println!(\"cargo:rustc-link-lib=cuda\");\n}\n"));
}

#[test]
fn a_crate_without_a_build_script_gets_one() {
    let toolkit = need!(part("conda-12.9"));
    let (_, report) = cures_everywhere("no-build-script", &toolkit, &["missing-library"]);
    assert_eq!(report.finding("missing-library")["fix"]["edits"][0]["file"], "build.rs");
}

#[test]
fn with_no_cuda_installed_the_fix_is_given_and_not_called_verified() {
    let sandbox = Sandbox::with("projects/link/no-build-script");
    let fix =
        diagnose(&sandbox, &[]).has_errors(&["missing-library"]).finding("missing-library")["fix"].clone();
    assert_eq!(fix["verified"], false);
    assert!(fix["edits"][0]["text"].as_str().unwrap().contains("cargo:rustc-link-lib=cuda"));
    assert!(!sandbox.dir.join("build.rs").exists());
}

#[test]
fn one_run_sees_past_a_missing_library_and_the_error_limit() {
    let toolkit = need!(part("conda-12.9"));
    need!(program("mold"));
    let codes = ["library-not-found", "missing-library", "missing-library"];
    let by_others = [Linker::Lld, Linker::Mold]
        .map(|linker| cures(&mut project("many-symbols", &toolkit, linker), &[], &codes));
    for report in by_others.iter().chain([&cures_everywhere("many-symbols", &toolkit, &codes).1]) {
        let errors = report.findings().into_iter().filter(|finding| finding["level"] == "error");
        let counts: Vec<_> = errors
            .map(|finding| (finding["library"].clone(), finding["symbols"].as_array().unwrap().len()))
            .collect();
        assert_eq!(counts, [(json!("nvrtc"), 1), (json!("cuda"), 24), (json!("cudart"), 2)], "{report}");
    }
}

#[test]
fn a_library_off_the_search_path_takes_a_variable_and_no_edit() {
    let toolkit = need!(part("conda-12.9"));
    for linker in BOTH {
        let report = cures(&mut project("runtime-asked", &toolkit, linker), &[], &["library-not-found"]);
        let finding = report.finding("library-not-found");
        assert_eq!(finding["location"], json!({ "file": "build.rs", "line": 2 }));
        assert!(finding["fix"]["edits"].is_null());
    }
}

#[test]
fn a_wheel_offers_only_the_static_runtime() {
    let wheel = need!(part("wheel-13.0")).join("nvidia/cu13");
    let (sandbox, _) = cures_everywhere("runtime-asked", &wheel, &["library-not-found"]);
    assert!(sandbox.read("build.rs").contains("=cudart_static\""));
}

#[test]
fn a_bundled_archive_needs_its_folder_in_rustflags() {
    let mut sandbox = project("wrong-crate", &need!(part("conda-12.9")), Linker::Gnu);
    sandbox.write("build.rs", "fn main() {}");
    sandbox.write("gpu/build.rs", "fn main() { println!(\"cargo:rustc-link-lib=static=cudart_static\"); }");
    let report = cures(&mut sandbox, &[], &["library-not-found", "missing-library"]);
    let flags = report.finding("library-not-found")["fix"]["env"]["RUSTFLAGS"].clone();
    assert!(flags.as_str().unwrap().starts_with("-Clinker-features=-lld -L"), "{report}");
}

#[test]
fn order_matters_only_to_gnu_ld() {
    let toolkit = need!(part("conda-12.9"));
    let [lld, gnu] = BOTH.map(|linker| {
        let mut sandbox = project("wrong-crate", &toolkit, linker);
        sandbox.set("LIBRARY_PATH", toolkit.join("targets/x86_64-linux/lib/stubs"));
        sandbox
    });
    diagnose(&lld, &[]).has_errors(&[]);
    let report = diagnose(&gnu, &[]).has_errors(&["link-order"]);
    assert_eq!(report.finding("link-order")["fix"]["edits"][0]["file"], "gpu/build.rs");
    cured_by_fix(&gnu);
}

#[test]
fn the_line_goes_to_the_workspace_crate_that_makes_the_call() {
    let mut sandbox = project("wrong-crate", &need!(part("conda-12.9")), Linker::Gnu);
    sandbox.write("build.rs", "fn main() {}");
    sandbox.set("CARGO_PROFILE_RELEASE_LTO", "off");
    cures(&mut sandbox, &["--release"], &["missing-library"]);
    assert!(sandbox.read("gpu/build.rs").contains("rustc-link-lib=cuda"));
}

#[test]
fn a_dependency_is_linked_from_the_workspace_under_its_feature() {
    let (mut sandbox, _) = cures_everywhere("dependency", &need!(part("conda-12.9")), &["missing-library"]);
    assert!(!sandbox.dir.join("vendored/gpu/build.rs").exists());
    sandbox.env.remove("LIBRARY_PATH");
    sandbox.cargo(&["build", "--no-default-features"]).exits(0);
}

#[test]
fn a_binary_that_does_not_use_its_own_library_still_gets_the_line() {
    let mut sandbox = project("no-build-script", &need!(part("conda-12.9")), Linker::Gnu);
    sandbox.write("src/lib.rs", "");
    cures(&mut sandbox, &[], &["missing-library"]);
}

#[test]
fn a_cdylib_that_links_and_cannot_load_is_caught() {
    let toolkit = need!(part("conda-12.9"));
    let (sandbox, _) = cures_everywhere("plugin", &toolkit, &["missing-library"]);
    let dynamic = sandbox.run("readelf", &["-d", "target/debug/libplugin.so"]).stdout;
    assert!(dynamic.contains("[libcuda.so.1]"), "{dynamic}");
}

#[test]
fn a_removed_function_is_not_a_missing_library() {
    for (release, codes) in [("conda-13.2", &["symbol-not-in-toolkit"][..]), ("conda-12.9", &[])] {
        let toolkit = need!(part(release));
        for linker in BOTH {
            let mut sandbox = project("removed-symbol", &toolkit, linker);
            sandbox.set("LIBRARY_PATH", toolkit.join("targets/x86_64-linux/lib"));
            diagnose(&sandbox, &["--skip=libraries-load"]).has_errors(codes);
        }
    }
}

#[test]
fn a_projects_own_libcuda_is_renamed() {
    let toolkit = need!(part("conda-12.9"));
    let mut sandbox = project("shadowed", &toolkit, Linker::Lld);
    sandbox.set("LIBRARY_PATH", toolkit.join("targets/x86_64-linux/lib/stubs"));
    diagnose(&sandbox, &[]).has_errors(&["missing-library"]);
    cured_by_fix(&sandbox);
    assert!(sandbox.read("build.rs").contains("compile(\"cuda_kernels\")"));
}

#[test]
fn a_missing_header_and_the_library_behind_it_take_one_run() {
    let toolkit = need!(part("conda-12.9"));
    for linker in BOTH {
        cures(
            &mut project("header-then-library", &toolkit, linker),
            &[],
            &["missing-header", "missing-library"],
        );
    }
}

#[test]
fn odd_paths_and_a_users_wrapper_change_nothing() {
    let mut sandbox = Sandbox::named("mon projet é \"1\"");
    crate::support::copy_folder(&crate::support::fixture("projects/link/many-symbols"), &sandbox.dir);
    let script = sandbox.read("build.rs");
    sandbox.write("build.rs", format!("\u{feff}{}", script.replace('\n', "\r\n")));
    let wrapper = sandbox.write_script(sandbox.home().join("wrapper"), "exec \"$@\"");
    sandbox.prepend("PATH", need!(part("conda-12.9")).join("bin")).set("RUSTC_WRAPPER", wrapper);
    cures(&mut sandbox, &[], &["library-not-found", "missing-library", "missing-library"]);
    assert!(!sandbox.read("build.rs").replace("\r\n", "").contains('\n'));
}

#[test]
fn a_fault_that_outlives_the_fixes_is_not_called_verified() {
    let (refused, accepted) = (need!(part("conda-12.9")), need!(part("conda-13.2")));
    let mut sandbox = project("no-build-script", &accepted, Linker::Lld);
    sandbox.write(
        "Cargo.toml",
        sandbox.read("Cargo.toml") + "\n[package.metadata.cuda-doctor]\ntoolkit = \">=13\"\n",
    );
    let run =
        format!("std::process::Command::new({:?}).arg(\"-V\").status().unwrap();", refused.join("bin/nvcc"));
    sandbox.write("build.rs", format!("fn main() {{ {run} }}"));
    sandbox.set("CUDA_HOME", &accepted);
    let report = diagnose(&sandbox, &[]).has_errors(&["missing-library", "toolkit-not-accepted"]);
    assert_eq!(report.finding("missing-library")["fix"]["verified"], true, "{report}");
    assert_eq!(report.finding("toolkit-not-accepted")["fix"]["verified"], false, "{report}");
}

#[test]
fn a_line_never_goes_into_a_branch_that_is_not_taken() {
    let mut sandbox = project("no-build-script", &need!(part("conda-12.9")), Linker::Lld);
    sandbox.write("go.c", "int cuInit(int); void go() { cuInit(0); }");
    sandbox.write("src/lib.rs", "unsafe extern \"C\" { pub safe fn go(); }");
    sandbox.write("src/main.rs", "fn main() { app::go() }");
    sandbox.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n");
    let script = r#"fn main() {
    let (out, name) = (std::env::var("OUT_DIR").unwrap(), std::env::var("NAME").unwrap_or("go".into()));
    let compile = "cc -fPIC -c go.c -o $0/go.o && ar rs $0/libgo.a $0/go.o";
    std::process::Command::new("sh").args(["-c", compile, &out]).status().unwrap();
    println!("cargo:rustc-link-search={out}");
    println!("cargo:rustc-link-lib=static={name}");
    if cfg!(windows) {
        println!("cargo:rustc-link-lib=static=shim");
    }
}
"#;
    sandbox.write("build.rs", script);
    cures(&mut sandbox, &[], &["missing-library"]);
}

#[test]
fn a_dependency_for_one_platform_is_linked_only_there() {
    let mut sandbox = project("dependency", &need!(part("conda-12.9")), Linker::Lld);
    let for_linux = "[target.'cfg(target_os = \"linux\")'.dependencies]";
    sandbox.write("Cargo.toml", sandbox.read("Cargo.toml").replace("[dependencies]", for_linux));
    cures(&mut sandbox, &[], &["missing-library"]);
    assert!(sandbox.read("build.rs").contains("CARGO_CFG_TARGET_OS"));
}

#[test]
fn a_library_path_in_cargos_config_is_kept_or_gone_round() {
    let toolkit = need!(part("conda-12.9"));
    for force in [false, true] {
        let mut sandbox = project("runtime-asked", &toolkit, Linker::Lld);
        sandbox.write(
            ".cargo/config.toml",
            format!("env.LIBRARY_PATH = {{ value = '/mine', force = {force} }}"),
        );
        cures(&mut sandbox, &[], &["library-not-found"]);
        assert!(force || sandbox.env["LIBRARY_PATH"].to_str().unwrap().ends_with(":/mine"));
    }
}
