//! The remedies that belong to this machine, as whole values of variables.

use std::path::{Path, PathBuf};

use crate::facts::build::Step;
use crate::facts::builder::Builder;
use crate::facts::project::Tool;
use crate::facts::{Env, Facts};
use crate::report::{Finding, Remedy};

/// Gives each variable the same final value in every fix that needs it.
pub fn settle(facts: &Facts, findings: &mut [Finding]) {
    let mut env = users_own(&facts.env);
    let mut touched: Vec<(usize, String)> = Vec::new();
    for (index, remedy) in super::remedies(findings) {
        for (name, value) in changes(facts, &env, remedy) {
            env.set(&name, value);
            touched.push((index, name));
        }
    }
    super::fixes(findings).for_each(|fix| fix.env.clear());
    for (index, name) in touched {
        if let Some(fix) = &mut findings[index].fix {
            let value = env.get(&name).map(str::to_owned);
            fix.env.insert(name, value);
        }
    }
}

/// rustup adds its toolchain's libraries to the loader path of whatever cargo starts.
fn users_own(env: &Env) -> Env {
    let mut own = env.clone();
    if let Some(home) = env.get("RUSTUP_HOME").filter(|_| env.get("LD_LIBRARY_PATH").is_some()) {
        let toolchains = Path::new(home).join("toolchains");
        let paths = env.paths("LD_LIBRARY_PATH").into_iter().filter(|path| !path.starts_with(&toolchains));
        own.set("LD_LIBRARY_PATH", joined(paths));
    }
    own
}

fn changes(facts: &Facts, env: &Env, remedy: &Remedy) -> Vec<(String, Option<String>)> {
    let without = |name: &str, folder: &Path| {
        let folder = folder.to_owned();
        env.paths(name).into_iter().filter(move |path| *path != folder)
    };
    let first = |name: &str, folder: &Path| {
        vec![(name.to_owned(), joined([folder.to_owned()].into_iter().chain(without(name, folder))))]
    };
    // On a command line these three become flags.
    let by_variable = facts.command.is_none();
    match remedy {
        Remedy::SetVar(name, value) => vec![(name.clone(), Some(value.clone()))],
        Remedy::UnsetVar(name) => vec![(name.clone(), None)],
        Remedy::PrependPath(name, folder) => first(name, folder),
        Remedy::RemovePath(name, folder) => vec![(name.clone(), joined(without(name, folder)))],
        Remedy::IncludeDir(folder) if by_variable => first("CPATH", folder),
        Remedy::LibraryDir(folder) if by_variable && library_path_works(facts) => {
            first("LIBRARY_PATH", folder)
        }
        Remedy::LibraryDir(folder) if by_variable => {
            let (name, value) = rustflags_with(facts, env, folder);
            vec![(name, Some(value))]
        }
        Remedy::HostCompiler(path) if by_variable => host_compiler_variables(facts)
            .into_iter()
            .map(|name| (name, Some(path.to_string_lossy().into_owned())))
            .collect(),
        _ => Vec::new(),
    }
}

/// `None` for an empty list, which as a value would mean the current folder.
fn joined(paths: impl Iterator<Item = PathBuf>) -> Option<String> {
    let paths: Vec<_> = paths.map(|path| path.to_string_lossy().into_owned()).collect();
    (!paths.is_empty()).then(|| paths.join(":"))
}

/// A cross gcc ignores `LIBRARY_PATH`, so does rustc for `static=`, and every `-L` comes before it.
fn library_path_works(facts: &Facts) -> bool {
    let is_cross = facts.builder.as_ref().is_some_and(|builder| builder.is_cross());
    let on_library_path =
        |file: &Path| facts.env.paths("LIBRARY_PATH").iter().any(|folder| file.starts_with(folder));
    let must_come_first = facts.links.iter().map(|link| &link.errors).any(|errors| {
        !errors.not_found_by_rustc.is_empty()
            || errors.wrong_cpu.difference(&errors.passed_over).any(|file| !on_library_path(file))
    });
    !is_cross && !must_come_first
}

/// Either variable replaces the flags of cargo's config, so those are carried over.
fn rustflags_with(facts: &Facts, env: &Env, folder: &Path) -> (String, String) {
    const ENCODED: &str = "CARGO_ENCODED_RUSTFLAGS";
    let mut flags: Vec<String> = match (env.get(ENCODED), env.get("RUSTFLAGS")) {
        (Some(encoded), _) => {
            encoded.split('\x1f').filter(|flag| !flag.is_empty()).map(str::to_owned).collect()
        }
        (_, Some(plain)) => plain.split_whitespace().map(str::to_owned).collect(),
        _ => facts.builder.iter().flat_map(|builder| builder.rustflags.clone()).collect(),
    };
    let flag = format!("-Lnative={}", folder.display());
    if !flags.contains(&flag) {
        flags.push(flag);
    }
    if env.get(ENCODED).is_some() || flags.iter().any(|flag| flag.contains(char::is_whitespace)) {
        return (ENCODED.to_owned(), flags.join("\x1f"));
    }
    ("RUSTFLAGS".to_owned(), flags.join(" "))
}

/// `cc` hands nvcc its own choice with `-ccbin`, CMake has a variable of its own, and bare nvcc a third.
fn host_compiler_variables(facts: &Facts) -> Vec<String> {
    let failures = facts.build.iter().flat_map(|build| &build.failures);
    let said: Vec<&str> = failures
        .filter(|failure| failure.step == Step::BuildScript)
        .map(|failure| failure.text.as_str())
        .collect();
    let chains = facts.build_scripts().flat_map(|script| script.parsed.nvcc_chains());
    let tools: Vec<Tool> = chains.map(|chain| chain.tool).collect();
    let (by_cc, by_cmake) = (|text: &&str| text.contains("cc-rs"), |text: &&str| text.contains("CMake"));
    let is_unknown = said.is_empty() && tools.is_empty();

    let mut names = Vec::new();
    if is_unknown || said.iter().any(by_cc) || (said.is_empty() && tools.contains(&Tool::Cc)) {
        names.extend(facts.builder.as_ref().map(cc_variable));
    }
    if said.iter().any(by_cmake) {
        names.push("CUDAHOSTCXX".to_owned());
    }
    if is_unknown || said.iter().any(|text| !by_cc(text) && !by_cmake(text)) || tools.contains(&Tool::Command)
    {
        names.push("NVCC_CCBIN".to_owned());
    }
    names
}

/// A cross build's compiler must not become the host's too.
fn cc_variable(builder: &Builder) -> String {
    let [_, for_target, _, plain] = builder.cc_variables("CXX");
    builder
        .cc_variable("CXX")
        .map(|(set, _)| set)
        .filter(|set| *set != plain)
        .unwrap_or(if builder.is_cross() { for_target } else { plain })
}
