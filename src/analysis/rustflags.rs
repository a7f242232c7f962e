//! What cargo's flags for rustc ask of a link, and how a folder is added to them.

use std::path::{Path, PathBuf};

use crate::facts::Env;
use crate::facts::command::Meaning;
use crate::parse::command_line;

const PLAIN: &str = "RUSTFLAGS";
const ENCODED: &str = "CARGO_ENCODED_RUSTFLAGS";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Linking {
    /// After rustc's own `-L`.
    pub rustc_folders: Vec<PathBuf>,
    /// After a `-L` that only the linker sees, and sees last.
    pub linker_folders: Vec<PathBuf>,
    /// Names as after `-l`, and files.
    pub libraries: Vec<String>,
}

pub fn linking(flags: &[String]) -> Linking {
    let mut linking = Linking::default();
    let mut for_linker = vec!["cc".to_owned()];
    let mut flags = flags.iter().map(String::as_str);
    while let Some(flag) = flags.next() {
        let (option, value) = match flag {
            "-L" | "-l" | "-C" => (flag, flags.next().unwrap_or_default()),
            "--codegen" => ("-C", flags.next().unwrap_or_default()),
            _ => (flag.strip_prefix("--codegen=").map(|value| ("-C", value)))
                .or(flag.split_at_checked(2))
                .unwrap_or_default(),
        };
        match (option, value.split_once('=')) {
            ("-L", Some(("native" | "all", folder))) => linking.rustc_folders.push(folder.into()),
            ("-L", Some(("dependency" | "crate" | "framework", _))) => {}
            ("-L", _) => linking.rustc_folders.push(value.into()),
            ("-l", kind) => linking.libraries.push(kind.map_or(value, |(_, name)| name).to_owned()),
            ("-C", Some(("link-arg" | "link_arg", word))) => for_linker.push(word.to_owned()),
            ("-C", Some(("link-args" | "link_args", words))) => {
                for_linker.extend(words.split_whitespace().map(str::to_owned))
            }
            _ => {}
        }
    }
    for meaning in command_line::parse(for_linker).meanings() {
        match meaning {
            Meaning::LibraryDir(folder) => linking.linker_folders.push(folder.clone()),
            Meaning::Library { name, .. } => linking.libraries.push(name.clone()),
            Meaning::Input(file) => linking.libraries.push(file.to_string_lossy().into_owned()),
            _ => {}
        }
    }
    linking
}

/// Either variable replaces `configured`, the flags of cargo's config.
pub fn in_force(env: &Env, configured: &[String]) -> Vec<String> {
    match (env.get(ENCODED), env.get(PLAIN)) {
        (Some(encoded), _) => {
            encoded.split('\x1f').filter(|flag| !flag.is_empty()).map(str::to_owned).collect()
        }
        (_, Some(plain)) => plain.split_whitespace().map(str::to_owned).collect(),
        _ => configured.to_vec(),
    }
}

/// Adds a `-L` to the flags in force. Returns the variable that now holds them all.
pub fn add_folder(env: &mut Env, configured: &[String], folder: &Path) -> &'static str {
    let mut flags = in_force(env, configured);
    let flag = format!("-Lnative={}", folder.display());
    if !flags.contains(&flag) {
        flags.push(flag);
    }
    let is_encoded =
        env.get(ENCODED).is_some() || flags.iter().any(|flag| flag.contains(char::is_whitespace));
    let (name, separator) = if is_encoded { (ENCODED, "\x1f") } else { (PLAIN, " ") };
    env.set(name, Some(flags.join(separator)));
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        let flags = "-L|native=/a|-L/b|-Ldependency=/no|-Cremark=/no|-Clink-arg=-Wl,-L/c|-C|link-args=-L /d -lcuda -lm|\
                     --codegen=link-arg=-Wl,-rpath,/no|-l|static=cudart_static";
        let expected = Linking {
            rustc_folders: vec!["/a".into(), "/b".into()],
            linker_folders: vec!["/c".into(), "/d".into()],
            libraries: ["cudart_static", "cuda", "m"].map(String::from).into(),
        };
        assert_eq!(linking(&flags.split('|').map(String::from).collect::<Vec<_>>()), expected);
    }
}
