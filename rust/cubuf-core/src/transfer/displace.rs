//! Pushes staging memory out of a core's own cache, by reading other bytes.
//!
//! The bus must ask a core for the lines that it has, and one that sleeps is slow to answer: on Sapphire
//! Rapids nine such cores cost a download of 256 MiB a third of its speed.

use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// Half as much again as the largest such caches, which do not drop strictly their oldest lines.
const FILLER_BYTES: usize = 3 << 20;
/// About 10 µs of reading.
const STEP_BYTES: usize = 128 << 10;
const LINE_BYTES: usize = 64;

static SHARED: Mutex<Weak<Vec<u8>>> = Mutex::new(Weak::new());

thread_local! {
    /// The copy threads share it, so it stays in the shared cache, and goes with the last of them.
    static FILLER: Arc<Vec<u8>> = shared_filler();
}

fn shared_filler() -> Arc<Vec<u8>> {
    let mut shared = SHARED.lock();
    let filler = shared.upgrade().unwrap_or_else(|| {
        let mut bytes = Vec::new();
        // Without it copies are only slower. Pages of zeros may all be the same one.
        if bytes.try_reserve_exact(FILLER_BYTES).is_ok() {
            bytes.resize(FILLER_BYTES, 1);
        }
        Arc::new(bytes)
    });
    *shared = Arc::downgrade(&filler);
    filler
}

/// Does one of the steps, which count from 0, and returns whether there is another. Any other thread
/// may outlive the library, so it only borrows the copy threads' filler.
pub fn displace_cached(step: usize, is_copy_thread: bool) -> bool {
    let filler = if is_copy_thread { Some(FILLER.with(Arc::clone)) } else { SHARED.lock().upgrade() };
    let mut steps = filler.iter().flat_map(|it| it.chunks(STEP_BYTES));
    let lines = steps.nth(step).unwrap_or_default().iter().step_by(LINE_BYTES);
    std::hint::black_box(lines.fold(0, |all, byte| all | byte));
    steps.next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_end_and_the_shared_filler_goes_with_the_last_copy_thread() {
        let filler = || FILLER.with(Arc::downgrade);
        let thread = std::thread::spawn(move || {
            let steps = (0..).take_while(|&step| displace_cached(step, true)).count() + 1;
            assert_eq!(steps * STEP_BYTES, FILLER_BYTES);
            assert!(!displace_cached(usize::MAX, true));
            assert!(std::thread::spawn(|| displace_cached(0, false)).join().expect("no panic"));
            let own = filler();
            assert!(own.ptr_eq(&std::thread::spawn(filler).join().expect("no panic")));
            own
        });
        assert!(thread.join().expect("no panic").upgrade().is_none());
        assert!(!displace_cached(0, false) && SHARED.lock().upgrade().is_none());
    }
}
