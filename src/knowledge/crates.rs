//! How each crate looks for CUDA.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::facts::Version;
use crate::facts::project::{ArchitectureVariable, BindingRules, Search};

/// By feature; `*` is always on.
pub type ByFeature = BTreeMap<String, Vec<String>>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub crates: Vec<String>,
    pub versions: semver::VersionReq,
    /// One of these is on.
    pub features: Vec<String>,
    /// None of these is on.
    pub without: Vec<String>,
    /// For a helper: a build script makes one of these calls, and none of `unless_calls`.
    pub calls: Vec<String>,
    pub unless_calls: Vec<String>,
    /// The calls that the crate's own script makes of each helper.
    pub uses: BTreeMap<String, Vec<String>>,
    pub search: Vec<Search>,
    pub links: ByFeature,
    pub loads: ByFeature,
    /// What it asks the loader for, in order. A later profile's list replaces an earlier one's.
    pub file_names: Vec<String>,
    pub driver_file_names: Vec<String>,
    pub architecture: Option<ArchitectureVariable>,
    pub bindings: Option<BindingRules>,
    /// For when its manifest is not on this machine.
    pub default_features: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    profile: Vec<Profile>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| super::embedded(include_str!("../../knowledge/crates.toml")));

/// Every profile of one version of a crate, whatever its features. An unknown version is the newest.
pub fn of(name: &str, version: &str) -> impl Iterator<Item = &'static Profile> {
    let version = semver::Version::parse(version).map_or(semver::Version::new(0, u64::MAX, 0), |version| {
        semver::Version::new(version.major, version.minor, version.patch)
    });
    let is_its = move |profile: &&Profile| {
        profile.crates.iter().any(|own| own == name) && profile.versions.matches(&version)
    };
    TABLE.profile.iter().filter(is_its)
}

/// Whether its own build script is described, and need not be read.
pub fn is_described(name: &str, version: &str) -> bool {
    of(name, version).any(|profile| profile.calls.is_empty())
}

pub fn default_features(name: &str, version: &str) -> Vec<String> {
    of(name, version).flat_map(|profile| profile.default_features.clone()).collect()
}

/// The file names that a crate gives the loader for a library (`cuda`, `cublas`), in order.
pub fn names_tried(name: &str, version: &str, library: &str, cuda: Option<Version>) -> Vec<String> {
    let lists = of(name, version).map(|profile| &profile.file_names);
    let for_driver =
        of(name, version).map(|profile| &profile.driver_file_names).filter(|_| library == "cuda");
    let mut names: Vec<String> = Vec::new();
    for pattern in lists.chain(for_driver).filter(|list| !list.is_empty()).last().into_iter().flatten() {
        let file = pattern.replace("{name}", library);
        let file = cuda.map_or(file.clone(), |cuda| file.replace("{major}", &cuda.major.to_string()));
        if !file.contains('{') && !names.contains(&file) {
            names.push(file);
        }
    }
    names
}

impl Profile {
    pub fn fits(&self, features: &[String]) -> bool {
        let is_on = |feature: &String| features.contains(feature);
        (self.features.is_empty() || self.features.iter().any(is_on)) && !self.without.iter().any(is_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_well_formed() {
        for search in TABLE.profile.iter().flat_map(|profile| &profile.search) {
            let is_read = |name: &String| search.variables().any(|own| own == name);
            assert!(search.advise.iter().all(is_read), "{search:?} advises a variable that it does not read");
        }
    }

    #[test]
    fn loaded_names_follow_the_version() {
        let cuda = Some(Version::new(12, 6));
        assert_eq!(names_tried("cudarc", "0.12.1", "cuda", cuda), ["libcuda.so", "libnvcuda.so"]);
        assert_eq!(names_tried("cudarc", "0.19.10", "cuda", cuda).last().unwrap(), "libcuda.so.1");
        assert_eq!(names_tried("nvml-wrapper", "0.10.0", "nvidia-ml", None), ["libnvidia-ml.so"]);
        assert_eq!(names_tried("nvml-wrapper", "0.11.0", "nvidia-ml", None), ["libnvidia-ml.so.1"]);
    }
}
