//! `cmd`: its input, and that it writes nothing.

use serde_json::json;

use crate::support::{Sandbox, part, program};
use crate::{KERNEL, cmd, files_in, fixed_words, need, run_fix, using};

const DRIVER_CALL: &str = "#include <cuda.h>\nint main(void) { return cuMemGetAccess(0, 0, 0); }\n";

#[test]
fn a_driver_call_gets_its_library() {
    let mut sandbox = using(Sandbox::new(), &need!(part("conda-12.9")));
    sandbox.write("app.cu", DRIVER_CALL);
    let report = cmd(&sandbox, "nvcc app.cu -O0 -g -lcudart -o app").has_errors(&["missing-library"]);
    assert_eq!(report.finding("missing-library")["library"], "cuda");
    assert!(!sandbox.dir.join("app").exists());
    assert_eq!(
        run_fix(&mut sandbox, &report, "missing-library"),
        "nvcc app.cu -O0 -g -lcudart -o app -lcuda"
    );
}

#[test]
fn one_fix_cures_a_header_and_then_its_library() {
    let toolkit = need!(part("conda-12.9"));
    for compiler in ["gcc", "clang"] {
        need!(program(compiler));
        let mut sandbox = using(Sandbox::named("caf\u{e9} au lait"), &toolkit);
        sandbox.write("my app.c", DRIVER_CALL);
        let report = cmd(&sandbox, &format!("LANG=de_DE.UTF-8 {compiler} 'my app.c'"));
        let report = report.has_errors(&["missing-header", "missing-library"]);
        let header = report.finding("missing-header");
        assert_eq!((&header["header"], &header["library"]), (&json!("cuda.h"), &json!("cuda")));
        assert_eq!(header["location"], json!({ "file": "my app.c", "line": 1 }));
        assert_eq!(header["include_dir"], json!(toolkit.join("targets/x86_64-linux/include")));
        assert_eq!(fixed_words(&header), fixed_words(&report.finding("missing-library")));
        run_fix(&mut sandbox, &report, "missing-header");
    }
}

#[test]
fn a_working_nvcc_line_gets_nothing_and_writes_nothing() {
    let sandbox = using(Sandbox::new(), &need!(part("conda-12.9")));
    sandbox.write("app.cu", "#include <cstdio>\nint main() { cudaFree(0); fopen(\"ran\", \"w\"); }\n");
    sandbox.write("k.cu", KERNEL);
    sandbox.write("a.out", "precious");
    sandbox.write("flags", "-Xlinker -Map=map\r\n--time=times.csv\r\n");
    std::fs::create_dir(sandbox.dir.join("out")).unwrap();
    let before = files_in(&sandbox.dir);
    for line in
        ["nvcc app.cu --keep -run -optf flags", "nvcc -ptx k.cu -odir out -MD -MF deps -keep -keep-dir=out"]
    {
        assert_eq!(cmd(&sandbox, line).exits(0).findings(), [] as [serde_json::Value; 0]);
        assert_eq!(files_in(&sandbox.dir), before, "{line}");
    }
}

#[test]
fn gcc_and_clang_write_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int main(void) { return 0; }\n");
    sandbox.write("b.c", "int b;\n");
    sandbox.write("a.o", "precious");
    sandbox.write("linker", "-Map other.map");
    let before = files_in(&sandbox.dir);
    for compiler in ["gcc", "clang"] {
        need!(program(compiler));
        for flags in [
            "a.c",
            "-c a.c b.c -MD",
            "-S a.c -save-temps",
            "-c a.c -oa.o -MMD -MFdeps --coverage -g -gsplit-dwarf",
            "-c a.c -Wp,-MD,deps",
            "a.c --output=app -Wl,-Map,map,--as-needed",
            "a.c -o app -Xlinker -Map -Xlinker map",
            "a.c -Wl,@linker",
        ] {
            cmd(&sandbox, &format!("ccache {compiler} {flags}")).exits(0);
            assert_eq!(files_in(&sandbox.dir), before, "{compiler} {flags}");
        }
    }
}

#[test]
fn a_library_is_moved_out_of_a_response_file() {
    let toolkit = need!(part("conda-12.9"));
    let mut sandbox = using(Sandbox::new(), &toolkit);
    sandbox.write("app.c", "int cudaFree(void *);\nint main(void) { return cudaFree(0); }\n");
    sandbox.write("libraries", format!("-L{}/lib -Wl,--as-needed,-lcudart,-lm", toolkit.display()));
    let report = cmd(&sandbox, "gcc @libraries app.c").has_errors(&["link-order"]);
    assert!(run_fix(&mut sandbox, &report, "link-order").ends_with("-Wl,--as-needed,-lm app.c -lcudart"));
}

#[test]
fn a_shared_library_that_leaves_cuda_undefined_gets_a_warning() {
    let mut sandbox = using(Sandbox::new(), &need!(part("conda-12.9")));
    sandbox.write(
        "a.c",
        "int cuInit(int), of_the_host(void);\nint go(void) { return cuInit(of_the_host()); }\n",
    );
    let report = cmd(&sandbox, "gcc -shared -fPIC a.c -o liba.so").exits(0);
    assert_eq!(report.codes("warning"), ["missing-library"]);
    let corrected = run_fix(&mut sandbox, &report, "missing-library");
    assert!(cmd(&sandbox, &corrected).exits(0).findings().is_empty());
    // A library that it names, and that has the driver, is enough.
    sandbox.write("b.c", "int cuInit(int);\nint again(void) { return cuInit(0); }\n");
    assert!(cmd(&sandbox, "gcc -shared -fPIC b.c -Wl,--no-as-needed -L. -la").exits(0).findings().is_empty());
}

#[test]
fn a_failure_that_is_not_cudas_is_shown_and_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.write("syntax.c", "int main(void) { return nonsense; }\n");
    sandbox.write("own.c", "#include \"cuda_utils.h\"\n");
    for (line, said) in
        [("gcc syntax.c", "nonsense"), ("gcc own.c", "cuda_utils.h"), ("gcc gone.c", "gone.c")]
    {
        let report = cmd(&sandbox, line).exits(2);
        assert!(report.findings().is_empty() && report.stderr.contains(said), "{report}");
    }
    cmd(&sandbox, "g++-99 own.c").exits(2);
}

#[test]
fn a_fix_is_not_verified_if_the_command_still_fails() {
    let sandbox = using(Sandbox::new(), &need!(part("conda-12.9")));
    sandbox.write("app.c", "#include <cuda.h>\nint main(void) { return nonsense; }\n");
    let fix = &cmd(&sandbox, "gcc -c app.c").has_errors(&["missing-header"]).finding("missing-header")["fix"];
    assert_eq!(fix["verified"], false);
    assert!(fix["proof"].as_str().unwrap().contains("nonsense"), "{fix}");
}

#[test]
fn bad_commands_and_options_files_get_a_clear_error() {
    let sandbox = Sandbox::new();
    sandbox.write("self", "-O2 -optf other");
    sandbox.write("other", "--options-file=./self");
    sandbox.write("open", "'-O2");
    for level in 0..20 {
        sandbox.write(format!("wide{level}"), format!("@wide{} ", level + 1).repeat(10));
    }
    sandbox.write("wide20", "-O2");
    for (line, said) in [
        ("nvcc -optf self a.cu", "includes itself"),
        ("gcc @gone", "gone"),
        ("gcc @open", "quote"),
        ("gcc @/dev/zero", "not a regular file"),
        ("gcc @wide0", "options files are read"),
        ("touch file", "not nvcc, gcc"),
        ("gcc a.c '&&' ./a.out", "one command"),
    ] {
        let run = cmd(&sandbox, line).exits(2);
        assert!(run.stderr.contains(said), "{line}: {run}");
    }
}

#[test]
fn a_database_gives_one_finding_for_each_cause() {
    let sandbox = using(Sandbox::new(), &need!(part("conda-12.9")));
    sandbox.write("src/a.c", DRIVER_CALL);
    sandbox.write("src/b b.c", DRIVER_CALL);
    sandbox.write("src/plain.c", "int plain;\n");
    sandbox.write("src/k.cu", KERNEL);
    let build = sandbox.dir.join("build");
    let entries = json!([
        { "directory": build, "file": "../src/plain.c", "command": "cc -c ../src/plain.c -o gone/plain.o" },
        { "directory": build, "file": "../src/a.c", "arguments": ["gcc", "-c", "../src/a.c"] },
        { "directory": ".", "file": "../src/b b.c", "command": "gcc -c \"../src/b b.c\"" },
        { "directory": build, "file": "../src/k.cu", "command": "nvcc -arch=sm_35 -ptx ../src/k.cu" },
        { "directory": build, "file": "x.asm", "command": "nasm x.asm" },
    ]);
    sandbox.write("build/compile_commands.json", format!("\u{feff}{entries}"));
    let before = files_in(&sandbox.dir);
    let report = sandbox.report(&["cmd", "--from", "build/compile_commands.json"]);
    let report = report.has_errors(&["missing-header", "unsupported-arch"]);
    assert!(report.findings().iter().all(|finding| finding["fix"]["verified"] == true), "{report}");
    assert!(report.stdout.contains("1 other command"), "{report}");
    assert_eq!(report.check("other-commands"), "skipped");
    assert_eq!(files_in(&sandbox.dir), before);

    for broken in ["", "[]", "{}", "[{}]", "[{\"directory\": \"/gone\", \"command\": \"gcc\"}]"] {
        sandbox.write("broken.json", broken);
        assert!(sandbox.doctor(&["cmd", "--from", "broken.json"]).exits(2).stderr.contains("broken.json"));
    }
}

#[test]
fn no_build_predicts_and_runs_nothing() {
    let sandbox = using(Sandbox::new(), &need!(part("conda-13.2")));
    for program in ["own/nvcc", "own/g++"] {
        sandbox.write_script(program, "touch ran");
    }
    for line in ["own/nvcc a.cu", "own/g++ a.cpp", "nvcc -ccbin own/g++ a.cu", "PATH=own nvcc a.cu"] {
        sandbox.report(&[&["cmd", "--no-build", "--"], &line.split(' ').collect::<Vec<_>>()[..]].concat());
        assert!(!sandbox.dir.join("ran").exists(), "{line}");
    }
    let predict = |arch| sandbox.report(&["cmd", "--no-build", "--", "nvcc", arch, "gone.cu"]);
    assert_eq!(predict("-arch=sm_80").has_errors(&[]).check("compile"), "skipped");
    assert_eq!(
        predict("-arch=sm_61").has_errors(&["unsupported-arch"]).findings()[0]["fix"]["verified"],
        false
    );
}
