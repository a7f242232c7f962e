//! Code that opens CUDA libraries while it runs imports nothing, but leaves its strings in the program.

use std::collections::BTreeSet;

use memchr::memmem;

use super::Elf;

const CUDARC_PANIC: &[u8] = b"Unable to dynamically load the ";
/// What `dlerror` says in a program that is linked statically against musl.
const MUSL_REFUSAL: &[u8] = b"Dynamic loading not supported";
const LONGEST_NAME: usize = 64;

#[derive(Debug, Default)]
pub struct Openers {
    /// cudarc's modules that the linker kept, such as `driver` and `nvrtc`. Empty unless it loads at run time.
    pub cudarc_modules: BTreeSet<String>,
    /// The crate's own version, where its path tells it.
    pub cudarc_release: Option<semver::Version>,
    /// It looks up every function when it opens a library, and not each at its first call.
    pub cudarc_loads_all: bool,
    /// The file names that nvml-wrapper, or code like it, holds.
    pub nvml_names: BTreeSet<&'static str>,
    /// It names `libcuda.so.1` and `cuInit`.
    pub names_driver: bool,
    /// It holds a `dlopen` that always fails.
    pub holds_idle_dlopen: bool,
}

pub fn find(elf: &Elf) -> Openers {
    let data = elf.data();
    let holds = |text: &[u8]| data.iter().any(|data| memmem::find(data, text).is_some());
    let after = |text: &'static [u8]| {
        data.iter()
            .flat_map(move |data| memmem::find_iter(data, text).map(move |at| &data[at + text.len()..]))
    };
    let mut openers =
        Openers { names_driver: holds(b"libcuda.so.1") && holds(b"cuInit"), ..Openers::default() };
    openers.holds_idle_dlopen = elf.is_executable() && elf.dynamic().needed.is_empty() && holds(MUSL_REFUSAL);
    if holds(b"nvmlInit") {
        let name =
            |rest: &[u8]| if rest.starts_with(b".1") { "libnvidia-ml.so.1" } else { "libnvidia-ml.so" };
        openers.nvml_names = after(b"libnvidia-ml.so").map(name).collect();
    }
    if holds(CUDARC_PANIC) {
        openers.cudarc_loads_all = holds(b"Expected symbol in library");
        // Each module's panics name its file: cudarc-0.19.9/src/driver/sys/mod.rs.
        for rest in after(b"cudarc") {
            let path = String::from_utf8_lossy(&rest[..rest.len().min(LONGEST_NAME * 2)]);
            let Some((folder, inside)) = path.split_once("/src/") else { continue };
            let module = inside.split_once("/sys/").map(|(module, _)| module);
            openers
                .cudarc_modules
                .extend(module.filter(|name| name.chars().all(char::is_alphanumeric)).map(str::to_owned));
            openers.cudarc_release =
                openers.cudarc_release.take().or(folder.trim_start_matches('-').parse().ok());
        }
    }
    openers
}

/// The driver functions that a program's data names. Rust packs strings without a gap, so each is the
/// longest name that `is_known` accepts at its place.
pub fn driver_functions(elf: &Elf, is_known: &dyn Fn(&str) -> bool) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for data in elf.data() {
        for start in
            memmem::find_iter(data, b"cu").filter(|at| data.get(at + 2).is_some_and(u8::is_ascii_uppercase))
        {
            let letters = data[start..]
                .iter()
                .take(LONGEST_NAME)
                .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
            let word: String = letters.map(|&byte| char::from(byte)).collect();
            names.extend(
                (3..=word.len()).rev().map(|end| &word[..end]).find(|name| is_known(name)).map(str::to_owned),
            );
        }
    }
    names
}
