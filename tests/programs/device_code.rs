//! Fat binaries, cubins and PTX from the real nvcc.

use std::collections::BTreeSet;

use super::*;
use crate::support::driver::{Driver, Gpu};
use crate::support::part;

pub const KERNEL: &str = "extern \"C\" __global__ void add_one(unsigned *data) { *data += 1; }";

pub fn nvcc(sandbox: &Sandbox, toolkit: &Path, arguments: &str) {
    sh(sandbox, &format!("{}/bin/nvcc -ccbin g++ {arguments}", toolkit.display()));
}

pub fn ptx(isa: &str, target: &str, kernel: &str) -> String {
    format!(
        "// A comment\n.version {isa}\n.target {target}\n.address_size 64\n.visible .entry {kernel}()\n{{\n\tret;\n}}\n"
    )
}

/// A fat binary of an empty kernel: `sm_90` is a cubin, and `compute_90` is PTX.
fn fatbin(sandbox: &Sandbox, toolkit: &Path, output: &str, codes: &[&str]) {
    let bin = toolkit.join("bin").display().to_string();
    let image = |code: &&str| {
        let (kind, digits) = code.split_once('_').unwrap();
        sandbox.write(format!("{digits}.ptx"), ptx("8.8", &format!("sm_{digits}"), "kernel"));
        sh(sandbox, &format!("{bin}/ptxas -arch sm_{digits} {digits}.ptx -o {digits}.cubin"));
        let (kind, ending) = if kind == "sm" { ("elf", "cubin") } else { ("ptx", "ptx") };
        format!("--image3=kind={kind},sm={digits},file={digits}.{ending}")
    };
    sh(
        sandbox,
        &format!(
            "{bin}/fatbinary -64 --create={output} {}",
            codes.iter().map(image).collect::<Vec<_>>().join(" ")
        ),
    );
}

/// `sm_90` and `compute_90 (PTX 8.8)`, as the doctor's table has them.
fn by_cuobjdump(sandbox: &Sandbox, toolkit: &Path, file: &str) -> BTreeSet<String> {
    let listing = sh(sandbox, &format!("{}/bin/cuobjdump {file}", toolkit.display())).stdout;
    let image = |entry: &str| {
        let field = |name| entry.lines().find_map(|line: &str| line.strip_prefix(name));
        let (arch, version) = (field("arch = sm_")?, field("code version = ")?);
        match entry.split(' ').next()? {
            "elf" => Some(format!("sm_{arch}")),
            "ptx" => {
                Some(format!("compute_{arch} (PTX {})", version.trim_matches(['[', ']']).replace(',', ".")))
            }
            _ => None,
        }
    };
    listing.split("Fatbin ").filter_map(image).collect()
}

#[test]
fn the_reader_agrees_with_cuobjdump() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", KERNEL);
    let common =
        "-gencode arch=compute_80,code=[sm_80,sm_86,compute_80] -gencode arch=compute_90a,code=sm_90a";
    let toolkits = [
        ("conda-12.0", "-gencode arch=compute_52,code=compute_52"),
        ("conda-12.9", "-gencode arch=compute_100f,code=[sm_100f,compute_100f] -Xfatbin -compress-all"),
        ("conda-13.2", "-gencode arch=compute_120a,code=[sm_120a,compute_120a] -rdc=true"),
    ];
    for (name, flags) in toolkits {
        let toolkit = need!(part(name));
        // The package of 12.0 has no cuobjdump.
        let reader = need!(part(name.max("conda-12.9")));
        nvcc(&sandbox, &toolkit, &format!("-c k.cu {common} {flags}"));
        for file in ["k.o".to_owned(), libraries_of(&toolkit).join("libcudadevrt.a").display().to_string()] {
            let held = rows(&inspect(&sandbox, &file), "device code").remove(0).remove(1);
            let held: BTreeSet<String> =
                held.split(", ").filter(|image| *image != "IR").map(str::to_owned).collect();
            assert_eq!(held, by_cuobjdump(&sandbox, &reader, &file), "{file} of {name}");
            assert!(held.len() >= 5);
        }
    }
}

#[test]
fn each_gpu_gets_what_the_rules_say() {
    let toolkit = need!(part("conda-12.9"));
    let sandbox = Sandbox::new();
    type Gets = (&'static str, &'static str);
    let cases: [(&[&str], &[Gets]); 8] = [
        (
            &["sm_80"],
            &[
                ("80", "the sm_80 cubin"),
                ("89", "the sm_80 cubin"),
                ("90", "nothing"),
                ("75", "nothing"),
                ("87", "the sm_80 cubin, perhaps"),
            ],
        ),
        (&["sm_86"], &[("80", "nothing")]),
        (&["sm_87"], &[("87", "the sm_87 cubin"), ("89", "the sm_87 cubin, perhaps")]),
        (
            &["sm_80", "compute_80"],
            &[("86", "the sm_80 cubin"), ("87", "JIT from compute_80"), ("120", "JIT from compute_80")],
        ),
        (&["sm_90a", "compute_90a"], &[("90", "the sm_90a cubin"), ("100", "nothing")]),
        (&["sm_100a"], &[("103", "nothing")]),
        (&["compute_100f"], &[("103", "JIT from compute_100f"), ("120", "nothing")]),
        (&["compute_120"], &[("90", "nothing"), ("121", "JIT from compute_120")]),
    ];
    for (codes, gpus) in cases {
        fatbin(&sandbox, &toolkit, "k.fatbin", codes);
        for (gpu, gets) in gpus {
            let report = inspect(&sandbox, &format!("k.fatbin --gpu sm_{gpu} --driver 12.9"));
            assert_eq!(rows(&report, "device code")[0][3], *gets, "{codes:?} on {gpu}");
            assert_eq!(report.codes("warning").len(), usize::from(gets.ends_with("perhaps")), "{report}");
            report.has_errors(if *gets == "nothing" { &["no-kernel-image"] } else { &[] });
        }
    }
}

#[test]
fn a_cubin_of_its_own_is_read_in_both_layouts() {
    let sandbox = Sandbox::new();
    for (name, target, fits, fails) in [
        ("conda-12.9", "90a", "90", "100"),
        ("conda-12.9", "100a", "100", "103"),
        ("conda-13.2", "100a", "100", "103"),
        ("conda-13.2", "86", "89", "80"),
    ] {
        sandbox.write("k.ptx", ptx("8.8", &format!("sm_{target}"), "kernel"));
        sh(
            &sandbox,
            &format!("{}/bin/ptxas -arch sm_{target} k.ptx -o k.cubin", need!(part(name)).display()),
        );
        assert_eq!(
            rows(&inspect(&sandbox, &format!("k.cubin --gpu sm_{fits}")).has_errors(&[]), "device code")[0]
                [1],
            format!("sm_{target}")
        );
        inspect(&sandbox, &format!("k.cubin --gpu sm_{fails}")).has_errors(&["no-kernel-image"]);
    }
}

#[test]
fn new_ptx_is_rejected_until_the_advised_flag_adds_a_cubin() {
    let toolkit = need!(part("conda-13.2"));
    let mut sandbox = Sandbox::new();
    sandbox.write("k.cu", format!("{KERNEL} int main() {{ add_one<<<1, 1>>>(nullptr); return cudaMemPrefetchAsync(0, 0, {{}}, 0); }}"));
    let ptx_only = "k.cu -o app -gencode arch=compute_90,code=compute_90";
    nvcc(&sandbox, &toolkit, ptx_only);
    let report = inspect(&sandbox, "app --gpu sm_90 --driver 580.178").has_errors(&["ptx-too-new"]);
    inspect(&sandbox, "app --driver 580.178").has_errors(&["ptx-too-new"]);
    assert_eq!(
        inspect(&sandbox, "app --gpu sm_90 --driver 595.45").has_errors(&[]).check("ptx-version"),
        "pass"
    );
    assert_eq!(inspect(&sandbox, "app --gpu sm_90").has_errors(&[]).check("ptx-version"), "skipped");
    assert_eq!(inspect(&sandbox, "app").has_errors(&[]).check("device-code"), "skipped");

    let flag = report.finding("ptx-too-new")["fix"]["summary"]
        .as_str()
        .unwrap()
        .split('`')
        .nth(1)
        .unwrap()
        .to_owned();
    nvcc(&sandbox, &toolkit, &format!("{ptx_only} {flag}"));
    assert_eq!(
        inspect(&sandbox, "app --gpu sm_90 --driver 580.178").has_errors(&[]).check("device-code"),
        "pass"
    );

    // The static runtime's version is read from its code, so stripping does not hide it.
    sh(&sandbox, "strip app -o stripped");
    let report = inspect(&sandbox, "stripped --gpu sm_90 --driver 550.54").has_errors(&["driver-too-old"]);
    assert!(report.stdout.contains("CUDA 13.2 runtime"), "{report}");

    // The GPUs that are present come from the driver.
    let driver = Driver::desktop().version(13020);
    let hopper = driver.clone().gpus(&[Gpu::H100]).install(&mut sandbox);
    sandbox.report(&["inspect", "app"]).has_errors(&[]);
    assert_eq!(["cuInit", "cuLaunchKernel", "cuMemAllocManaged"].map(|call| hopper.count(call)), [1, 0, 0]);
    driver.install(&mut sandbox);
    sandbox.report(&["inspect", "app"]).has_errors(&["no-kernel-image"]);
}

#[test]
fn each_fat_binary_is_judged_but_not_those_without_kernels() {
    let toolkit = need!(part("conda-12.9"));
    let sandbox = Sandbox::new();
    for (name, arch) in [("ampere", "80"), ("hopper", "90"), ("special", "100a")] {
        sandbox.write("k.cu", KERNEL.replace("add_one", name));
        nvcc(
            &sandbox,
            &toolkit,
            &format!("-c k.cu -Xcompiler -fPIC -o {name}.o -gencode arch=compute_{arch},code=sm_{arch}"),
        );
    }
    // As the cc crate does, this leaves the device link at the default architecture.
    nvcc(&sandbox, &toolkit, "-dlink hopper.o -Xcompiler -fPIC -o link.o");
    let judge = |objects: &str| {
        cc(
            &sandbox,
            "int main(void) {}",
            "app",
            &format!("{objects} -L{} -lcudart_static -lstdc++", libraries_of(&toolkit).display()),
        );
        inspect(&sandbox, "app --gpu sm_90")
    };
    assert_eq!(judge("hopper.o link.o").has_errors(&[]).check("device-code"), "pass");
    assert!(judge("hopper.o ampere.o").has_errors(&["no-kernel-image"]).stdout.contains("some kernels"));
    assert_eq!(judge("hopper.o special.o").has_errors(&[]).finding("no-kernel-image")["level"], "warning");
    sh(&sandbox, "ar rc libk.a hopper.o ampere.o");
    assert!(
        inspect(&sandbox, "libk.a --gpu sm_90").has_errors(&["no-kernel-image"]).stdout.contains("ampere.o")
    );

    // A program is judged with the kernels of the libraries that it loads.
    library(
        &sandbox,
        "",
        "libkernels.so",
        &format!("ampere.o -L{} -lcudart_static -lstdc++", libraries_of(&toolkit).display()),
    );
    cc(&sandbox, "int main(void) {}", "app", "libkernels.so -Wl,-rpath,$ORIGIN");
    inspect(&sandbox, "app --gpu sm_90").has_errors(&["no-kernel-image"]);
    inspect(&sandbox, "app --gpu sm_86").has_errors(&[]);

    // A library that was not built here may pick among its fat binaries as it runs.
    library(
        &sandbox,
        "",
        "libkernels.so",
        &format!("ampere.o hopper.o -L{} -lcudart_static -lstdc++", libraries_of(&toolkit).display()),
    );
    assert_eq!(inspect(&sandbox, "app --gpu sm_90").has_errors(&[]).check("device-code"), "pass");
}

#[test]
fn ptx_for_several_architectures_may_be_alternatives() {
    let sandbox = Sandbox::new();
    sandbox.write("out/old.ptx", ptx("7.0", "sm_70", "gemm"));
    sandbox.write("out/new.ptx", ptx("9.2", "sm_120", "gemm"));
    sandbox.write("out/scan_70.ptx", ptx("7.0", "sm_70", "scan_volta"));
    sandbox.write("out/scan_100a.ptx", ptx("8.8", "sm_100a", "scan_blackwell"));
    assert_eq!(inspect(&sandbox, "out --gpu sm_86 --driver 12.2").exits(0).findings().len(), 0);
    inspect(&sandbox, "out/old.ptx out/new.ptx --gpu sm_86").has_errors(&["no-kernel-image"]);
    sandbox.write("out/other.ptx", ptx("8.0", "sm_90", "reduce"));
    inspect(&sandbox, "out --gpu sm_86").has_errors(&["no-kernel-image"]);
}

#[test]
fn ptx_is_read_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let text = format!("/* caf\u{e9} {{ */\n{}", ptx("9.2", "sm_80, debug", "kernel")).replace('\n', "\r\n");
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), wide, latin1] {
        sandbox.write("k.ptx", bytes);
        inspect(&sandbox, "k.ptx --gpu sm_86 --driver 12.4").has_errors(&["ptx-too-new"]);
    }
}

#[test]
fn the_advised_flag_comes_with_a_toolkit_that_takes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", KERNEL);
    let advice = |arguments: &str| inspect(&sandbox, arguments).finding("no-kernel-image")["fix"].to_string();
    nvcc(&sandbox, &need!(part("conda-13.2")), "-fatbin k.cu -arch=sm_80");
    assert!(advice("k.fatbin --gpu sm_61").contains("using CUDA 12.9 or older"));
    assert!(!advice("k.fatbin --gpu sm_75").contains("using CUDA"));
    nvcc(
        &sandbox,
        &need!(part("conda-12.0")),
        "-fatbin k.cu -gencode arch=compute_90a,code=[sm_90a,compute_90a]",
    );
    assert!(advice("k.fatbin --gpu sm_120").contains("using CUDA 12.8 or newer"));
}
