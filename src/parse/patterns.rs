//! Cargo's patterns for packages and folders.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use super::cargo_output::package_of_id;

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

pub fn glob_matches(pattern: &str, name: &Path) -> bool {
    if pattern == "*" || !is_glob(pattern) {
        return pattern == "*" || name == Path::new(pattern);
    }
    let matcher = GitignoreBuilder::new("").add_line(None, pattern).and_then(|builder| builder.build());
    matcher.is_ok_and(|matcher| matcher.matched(name, true).is_ignore())
}

/// Whether one of the specs of `-p` or `--exclude` names a package.
pub fn names_package(specs: &[String], package: &str) -> bool {
    specs.iter().any(|spec| glob_matches(&name_in(spec), Path::new(package)))
}

/// From `name`, `name@version`, `name:version`, or a URL as `cargo pkgid` prints it.
fn name_in(spec: &str) -> String {
    let named = match spec.rsplit_once('#') {
        Some((_, version)) if version.starts_with(|first: char| first.is_ascii_digit()) => {
            return package_of_id(spec).name;
        }
        Some((_, name)) => name,
        None => spec.rsplit('/').next().unwrap_or(spec),
    };
    named.split(['@', ':']).next().unwrap_or(named).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_a_spec_names_its_package() {
        let urls = ["path+file:///a/gpu#0.1.0", "file:///a/b#gpu@0.1.0", "file:///a/b#gpu", "file:///a/gpu"];
        for spec in ["gpu", "gpu@0.1", "gpu:0.1.0", "g*", "g?u", "g[op]u"].into_iter().chain(urls) {
            let names = |package| super::names_package(&[spec.to_owned()], package);
            assert!(names("gpu") && !names("cpu"), "{spec}");
        }
    }
}
