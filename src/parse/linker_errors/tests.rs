use super::*;

fn only_reference(output: &str, symbol: &str) -> Reference {
    let errors = parse(output);
    assert_eq!(errors.undefined.keys().collect::<Vec<_>>(), [symbol]);
    errors.undefined[symbol][0].clone()
}

#[test]
fn every_linker_names_the_symbol_and_its_object() {
    let outputs = [
        "/usr/bin/ld: /my out/libk.a(k.o): in function `go':\n/src/k.cu:4: undefined reference to `cuInit'",
        "rust-lld: error: undefined symbol: cuInit\n>>> referenced by k.cu:4 (/src/k.cu:4)\n>>>   k.o:(go) in archive /my out/libk.a",
        "mold: error: undefined symbol: cuInit\n>>> referenced by k.cpp\n>>>   /my out/libk.a(k.o):(go)",
        "/my out/libk.a(k.o) : error LNK2019: unresolved external symbol __imp_cuInit referenced in function go",
    ];
    for output in outputs {
        let reference = only_reference(output, "cuInit");
        assert_eq!(
            (reference.file.unwrap(), reference.member.unwrap()),
            ("/my out/libk.a".into(), "k.o".into())
        );
    }
    assert_eq!(only_reference(outputs[0], "cuInit").source, only_reference(outputs[1], "cuInit").source);
}

#[test]
fn a_library_that_only_another_one_names_is_missing() {
    only_reference("ld: k.o: undefined reference to symbol 'cudaFree@@libcudart.so.12'", "cudaFree");
}

#[test]
fn the_loaders_words_are_not_a_link_error() {
    assert!(parse("./app: symbol lookup error: ./app: undefined symbol: cuCtxCreate_v4").is_empty());
    assert!(
        parse("error: exception specification is incompatible with that of previous function").is_empty()
    );
}

#[test]
fn missing_libraries_are_named_as_after_dash_l() {
    let errors = parse(
        "/usr/bin/ld: cannot find -lcuda: No such file or directory\n\
         ld.lld: error: unable to find library -l:libcublas.so.12\n\
         mold: fatal: library not found: nvrtc\n\
         LINK : fatal error LNK1181: cannot open input file 'cudart.lib'",
    );
    assert_eq!(Vec::from_iter(errors.not_found), [":libcublas.so.12", "cuda", "cudart", "nvrtc"]);
}
