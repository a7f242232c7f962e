//! Comments that allow a finding.

use memchr::memmem;

/// From `cuda-doctor: allow(a, b)` or `cuda-doctor: allow a`; a reason may follow.
pub fn codes(comment: &[u8]) -> Vec<String> {
    let Some(at) = memmem::find(comment, b"cuda-doctor:") else { return Vec::new() };
    let text = String::from_utf8_lossy(&comment[at..comment.len().min(at + 300)]);
    let Some(rest) = text["cuda-doctor:".len()..].trim_start().strip_prefix("allow") else {
        return Vec::new();
    };
    let list = match rest.trim_start().strip_prefix('(') {
        Some(inside) => inside.split(')').next(),
        None => rest.split_whitespace().next(),
    };
    let code = |item: &str| {
        item.trim().chars().take_while(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
    };
    list.unwrap_or_default().split(',').map(code).collect()
}
