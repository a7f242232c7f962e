//! Work on another thread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ScopedJoinHandle};

/// Each thread may hold a syntax tree, so this bounds the memory.
const MOST_THREADS: usize = 6;
const STACK_BYTES: usize = 8 << 20;

/// The thread's result. Its panic goes on in this thread.
pub fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs two things at once.
pub fn both<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let beside = scope.spawn(beside);
        (here(), joined(beside))
    })
}

/// Each item's result, in order, worked out on all cores.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(items.len());
    let mut results = on_each(count, STACK_BYTES, || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|at| Some((at, work(items.get(at)?)))).collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` on each of some threads with a known stack, or here if none can be started.
pub fn on_each<R: Send>(count: usize, stack_bytes: usize, work: impl Fn() -> Vec<R> + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, &work).ok();
        let threads: Vec<_> = (0..count).filter_map(start).collect();
        if threads.is_empty() { work() } else { threads.into_iter().flat_map(joined).collect() }
    })
}
