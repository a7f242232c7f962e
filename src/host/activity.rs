//! Tells a child that hangs from one that is only slow, by what /proc says of its processes.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// Up to this many clock ticks, of 100 a second, between two looks are a loop that only waits.
const WAITING_TICKS: u64 = 2;

pub(super) struct Activity {
    leader: u32,
    sockets_are_work: bool,
    ticks: u64,
    looked_at: Instant,
    worked_at: Instant,
}

struct Process {
    id: u32,
    parent: u32,
    group: u32,
    /// It runs, or waits for a core or a disk.
    is_busy: bool,
    /// Its own CPU time and that of the children that it has reaped.
    ticks: u64,
}

impl Activity {
    pub fn of(leader: u32, sockets_are_work: bool) -> Self {
        Self { leader, sockets_are_work, ticks: 0, looked_at: Instant::now(), worked_at: Instant::now() }
    }

    pub fn note_output(&mut self) {
        self.worked_at = Instant::now();
    }

    /// How long the child and all that it started have done nothing. What cannot be seen is work.
    pub fn idle_for(&mut self) -> Duration {
        if self.looked_at.elapsed() >= BETWEEN_LOOKS {
            let family = family_of(self.leader);
            let ticks = family.iter().map(|process| process.ticks).sum();
            let works = family.is_empty()
                || self.ticks.abs_diff(ticks) > WAITING_TICKS
                || family.iter().any(|process| process.is_busy)
                || (self.sockets_are_work && waits_for_a_server(&family));
            (self.ticks, self.looked_at) = (ticks, Instant::now());
            if works {
                self.worked_at = self.looked_at;
            }
        }
        self.looked_at.saturating_duration_since(self.worked_at)
    }
}

/// The leader's group, and the descendants that have left it.
fn family_of(leader: u32) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<Process> =
        entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut family: Vec<Process> = others.extract_if(.., |process| process.group == leader).collect();
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|process| process.id) {
        family.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    family
}

fn process(id: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The name before the bracket may hold any byte.
    let after_name = std::str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    Some(Process {
        id,
        is_busy: matches!(*fields.first()?, "R" | "D"),
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        ticks: fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
    })
}

/// sccache, distcc, `docker exec` and a download all sleep on a socket while the work goes on elsewhere.
fn waits_for_a_server(family: &[Process]) -> bool {
    let inherited = sockets_of(std::process::id());
    family.iter().any(|process| !sockets_of(process.id).is_subset(&inherited))
}

fn sockets_of(id: u32) -> HashSet<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
    let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).collect()
}
