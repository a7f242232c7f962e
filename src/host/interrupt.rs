//! Ctrl-C leaves no child and no scratch folder.
//!
//! Children run in process groups of their own, so the terminal's signal does not reach them.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::system;

pub(super) struct Leftovers {
    pub groups: Vec<u32>,
    pub folders: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { groups: Vec::new(), folders: Vec::new() });

static STARTING: RwLock<()> = RwLock::new(());

/// Hold this from making a child or a folder until it is listed, so that an interrupt cannot miss it.
pub(super) fn hold_off() -> RwLockReadGuard<'static, ()> {
    STARTING.read().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Leftovers {
    fn remove(&self) {
        self.groups.iter().copied().for_each(system::kill_group);
        for folder in &self.folders {
            // A dying child may still add a file to the folder.
            for _ in 0..20 {
                if std::fs::remove_dir_all(folder).is_ok() || !folder.exists() {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        }
    }
}

/// For a sudden exit. It never waits, since this very thread may hold the lock.
pub(super) fn try_to_clean_up() {
    if let Ok(leftovers) = LEFTOVERS.try_lock() {
        leftovers.remove();
    }
}

pub fn install() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else {
        return;
    };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // The locks are never given back, so nothing new can start.
        let _no_more = STARTING.write();
        let leftovers = leftovers();
        leftovers.remove();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    });
}
