//! The small text files by which a machine describes itself.

pub mod accounts;
pub mod jetson;

use std::path::Path;

use super::text::leading_version;
use crate::facts::Version;
use crate::facts::machine::Platform;

/// From `/proc/version`.
pub fn kernel_release(text: &str) -> Option<Version> {
    leading_version(text.strip_prefix("Linux version").unwrap_or(text))
}

/// From `/proc/version`. Only the release counts: the rest names whoever built the kernel.
pub fn wsl_of_kernel(text: &str) -> Option<Platform> {
    let release = text.strip_prefix("Linux version").unwrap_or(text).split_whitespace().next()?;
    if release.ends_with("-Microsoft") {
        return Some(Platform::Wsl1);
    }
    let release = release.to_ascii_lowercase();
    (release.contains("microsoft-standard") || release.contains("wsl2")).then_some(Platform::Wsl2)
}

/// From `/proc/driver/nvidia/version`, where the version's position varies.
pub fn kernel_module(text: &str) -> Option<Version> {
    let line = text.lines().find(|line| line.starts_with("NVRM version"))?;
    line.split_whitespace().filter(|word| word.contains('.')).find_map(|word| word.parse().ok())
}

/// The value after `key` and a colon or an equals sign, on a line of its own.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let value = line.strip_prefix(key)?.strip_prefix([':', '='])?;
        Some(value.trim().trim_matches('"'))
    })
}

/// The version of an installed package, from dpkg's `status`.
pub fn package_version(status: &str, package: &str) -> Option<Version> {
    let mut lines = status.lines();
    while lines.any(|line| line.strip_prefix("Package:").map(str::trim) == Some(package)) {
        let entry: Vec<&str> = lines.by_ref().take_while(|line| !line.trim().is_empty()).collect();
        let entry = entry.join("\n");
        if field(&entry, "Status").is_none_or(|status| status.ends_with(" installed")) {
            return leading_version(field(&entry, "Version")?.rsplit(':').next()?);
        }
    }
    None
}

/// From the banner inside `libc.so.6`: `GNU C Library (…) stable release version 2.35.`
pub fn glibc_of_library(bytes: &[u8]) -> Option<Version> {
    const MARK: &[u8] = b" release version ";
    let after = &bytes[memchr::memmem::find(bytes, MARK)? + MARK.len()..];
    leading_version(&String::from_utf8_lossy(&after[..after.len().min(16)]))
}

/// From a name such as `libcuda.so.535.104.05`. Jetson's and WSL's `libcuda.so.1.1` tells nothing.
pub fn driver_of_library(path: &Path) -> Option<Version> {
    let version: Version = path.file_name()?.to_str()?.strip_prefix("libcuda.so.")?.parse().ok()?;
    (version.major >= 100).then_some(version)
}

/// Whether a libcuda lies in a folder of `cuda-compat`: `compat`, `compat_orin` or `cuda-compat`.
pub fn is_compat_library(path: &Path) -> bool {
    let mut folders = path.iter().rev().skip(1).take(2).filter_map(|folder| folder.to_str());
    folders.any(|folder| folder.split(['-', '_']).any(|word| word == "compat"))
}

/// From a toolkit's `version.json` or `version.txt`.
pub fn toolkit_version(text: &str) -> Option<Version> {
    if let Some(rest) = text.strip_prefix("CUDA Version") {
        return leading_version(rest);
    }
    let json: serde_json::Value = serde_json::from_str(text).ok()?;
    leading_version(json.get("cuda")?.get("version")?.as_str()?)
}

/// `CUDA_VISIBLE_DEVICES` without its UUIDs, which identify a card as a serial number would.
pub fn without_uuids(list: &str) -> String {
    let entry = |entry: &str| match ["GPU-", "MIG-"].into_iter().find(|kind| entry.trim().starts_with(kind)) {
        Some(kind) => format!("{kind}..."),
        None => entry.chars().take(16).collect(),
    };
    list.split(',').take(64).map(entry).collect::<Vec<String>>().join(",")
}
