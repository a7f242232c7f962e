//! Build scripts that misname a library, never reach a line, or run a link of their own.

use crate::support::{Sandbox, part};
use crate::{Linker, cures, diagnose, need, project};

const LINKS_CUDA: &str = r#"println!("cargo:rustc-link-lib=cuda");"#;

/// A program that calls the driver, with this build script.
fn with_script(script: &str) -> Option<Sandbox> {
    let sandbox = project("no-build-script", &part("conda-12.9")?, Linker::Lld);
    sandbox.write("build.rs", script);
    Some(sandbox)
}

/// A program that calls the driver through libown.so, which a shell command of its script makes.
fn with_shared_library(command: &str) -> Option<Sandbox> {
    let sandbox = with_script(
        r#"fn main() {
    assert!(std::process::Command::new("sh").arg("make.sh").status().unwrap().success());
    println!("cargo:rustc-link-search={}", std::env::var("OUT_DIR").unwrap());
    println!("cargo:rustc-link-lib=own");
}"#,
    )?;
    sandbox.write("make.sh", format!("{command} -shared own.c -o \"$OUT_DIR/libown.so\" $LIBS"));
    sandbox.write("own.c", "int cuInit(unsigned); int own(void) { return cuInit(0); }");
    sandbox.write("src/main.rs", "extern \"C\" { fn own(); } fn main() { unsafe { own() } }");
    Some(sandbox)
}

#[test]
fn a_misnamed_library_gets_its_name() {
    for (asked, right) in [("libcuda.so", "cuda"), ("static=cudart", "cudart_static")] {
        let script = format!("fn main() {{ println!(\"cargo:rustc-link-lib={asked}\"); }}");
        let mut sandbox = need!(with_script(&script));
        if right != "cuda" {
            sandbox
                .write("src/main.rs", "extern \"C\" { fn cudaFree(); } fn main() { unsafe { cudaFree() } }");
        }
        cures(&mut sandbox, &[], &["library-not-found"]);
        assert_eq!(sandbox.read("build.rs"), script.replace(asked, right));
    }
}

#[test]
fn a_line_goes_before_a_helper_that_exits() {
    let script =
        format!("fn stop() {{ std::process::exit(0) }}\nfn main() {{\n    stop();\n    {LINKS_CUDA}\n}}");
    let report = cures(&mut need!(with_script(&script)), &[], &["missing-library"]);
    assert!(report.stdout.contains("line 4 of the build script"), "{report}");
}

#[test]
fn a_line_that_cargo_would_not_run_is_not_verified() {
    let two_mains = format!("#[cfg(windows)] fn main() {{ {LINKS_CUDA} }} #[cfg(unix)] fn main() {{}}");
    let (unused, replaced) = (need!(with_script(&two_mains)), need!(with_script("fn main() {}")));
    replaced.write("Cargo.toml", replaced.read("Cargo.toml").replace("edition", "links = \"gpu\"\nedition"));
    replaced.write(".cargo/config.toml", "[target.x86_64-unknown-linux-gnu.gpu]\nrustc-link-lib = []\n");
    for sandbox in [unused, replaced] {
        let report = diagnose(&sandbox, &[]).has_errors(&["missing-library"]);
        assert_eq!(report.finding("missing-library")["fix"]["verified"], false, "{report}");
    }
}

#[test]
fn a_link_inside_the_script_is_diagnosed() {
    let mut sandbox = need!(with_shared_library("gcc -fPIC -Wl,--no-undefined"));
    assert_eq!(
        diagnose(&sandbox, &[]).has_errors(&["missing-library"]).finding("missing-library")["library"],
        "cuda"
    );
    cures(sandbox.set("LIBS", "-lcuda"), &[], &["library-not-found"]);
}

#[test]
fn an_nvcc_that_a_shell_script_misses_is_put_on_the_path() {
    let mut sandbox = need!(with_shared_library("nvcc --version && gcc -fPIC"));
    sandbox.write("own.c", "void own(void) {}");
    let path = Sandbox::new().env["PATH"].clone();
    cures(sandbox.set("PATH", path).set("CUDA_HOME", need!(part("conda-12.9"))), &[], &["toolkit-not-seen"]);
}

#[test]
fn a_library_that_only_a_shared_library_uses_is_kept() {
    let mut sandbox = need!(with_shared_library("gcc -fPIC"));
    let plain = sandbox.read("build.rs").replace("\n}", &format!("\n{LINKS_CUDA}\n}}"));
    cures(&mut sandbox, &[], &["missing-library"]);
    assert!(!sandbox.cargo(&["run"]).stderr.contains("symbol lookup error"));
    diagnose(&sandbox, &[]).has_errors(&[]);

    sandbox.write("build.rs", plain);
    assert!(sandbox.cargo(&["run"]).stderr.contains("symbol lookup error"));
    diagnose(&sandbox, &[]).has_errors(&["library-not-loadable"]);
}
