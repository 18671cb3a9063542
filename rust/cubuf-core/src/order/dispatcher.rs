//! Moves backlogs along and fires watches, on the one thread that keeps calling [`next_tokens`].
//! It polls only while some stream has either, and otherwise sleeps. Any thread may fire watches too, by
//! [`catch_up`], so a watch must be brief and need no particular thread.

use super::Stream;
use parking_lot::{Condvar, Mutex};
use std::mem::take;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

const SHORTEST_SLEEP: Duration = Duration::from_micros(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// The sleep between polls is this fraction of the time since anything happened.
const SLEEP_FRACTION: u32 = 64;

struct Inbox {
    streams: Vec<Arc<Stream>>,
    /// Those that the present round has taken from `streams`.
    in_round: Vec<Weak<Stream>>,
    /// Those that came during a rest, each of which has a thread to itself.
    apart: Vec<Weak<Stream>>,
    tokens: Vec<u64>,
    polling: bool,
    nudged: bool,
    may_rest: bool,
    is_resting: bool,
}

static INBOX: Mutex<Inbox> = Mutex::new(Inbox {
    streams: Vec::new(),
    in_round: Vec::new(),
    apart: Vec::new(),
    tokens: Vec::new(),
    polling: false,
    nudged: false,
    may_rest: false,
    is_resting: false,
});
static WAKE: Condvar = Condvar::new();

fn deliver(change: impl FnOnce(&mut Inbox)) {
    let mut inbox = INBOX.lock();
    change(&mut inbox);
    inbox.nudged = true;
    WAKE.notify_one();
}

/// Hands a token to the caller of [`next_tokens`].
pub fn post(token: u64) {
    deliver(|inbox| inbox.tokens.push(token));
}

pub(super) fn attend(stream: Arc<Stream>) {
    deliver(|inbox| {
        // A call can outlast the last device's close, and what it leaves must still be cleared up.
        let own = stream.clone();
        let serve = move || serve_apart(&own);
        if inbox.is_resting && thread::Builder::new().name("cubuf-release".into()).spawn(serve).is_ok() {
            inbox.apart.push(Arc::downgrade(&stream));
        } else {
            inbox.streams.push(stream);
            inbox.polling = true;
        }
    });
}

fn serve_apart(stream: &Arc<Stream>) {
    while stream.serve().1 {
        thread::sleep(LONGEST_SLEEP)
    }
    let apart = &mut INBOX.lock().apart;
    // Only one entry, since the stream may have come again.
    if let Some(at) = apart.iter().position(|it| it.as_ptr() == Arc::as_ptr(stream)) {
        apart.swap_remove(at);
    }
}

/// Says that something has happened which an attended stream may be waiting for.
pub(crate) fn nudge() {
    if INBOX.lock().polling {
        deliver(|_| {});
    }
}

/// Fires the watches that are due on this thread, so that finished work holds no memory afterwards.
pub fn catch_up() {
    // A spillable or growable buffer's watch sets another.
    for _ in 0..2 {
        // Polling a lost device would wait for its work to stop.
        for stream in attended().iter().filter(|it| !it.context().is_known_lost()) {
            stream.fire_watches();
        }
    }
}

fn attended() -> Vec<Arc<Stream>> {
    let inbox = INBOX.lock();
    let being_served = inbox.in_round.iter().chain(&inbox.apart).filter_map(Weak::upgrade);
    being_served.chain(inbox.streams.iter().cloned()).collect()
}

/// Makes [`next_tokens`] return none, once, as soon as it has nothing to look after.
pub fn rest() {
    deliver(|inbox| inbox.may_rest = true);
}

pub fn next_tokens() -> Vec<u64> {
    let mut last_event = Instant::now();
    loop {
        let mut streams = {
            let mut inbox = INBOX.lock();
            (inbox.nudged, inbox.is_resting) = (false, false);
            let streams = take(&mut inbox.streams);
            inbox.in_round.extend(streams.iter().map(Arc::downgrade));
            streams
        };
        let (began, mut any_moved) = (Instant::now(), false);
        streams.retain(|stream| {
            let (moved, has_more) = stream.serve();
            any_moved |= moved;
            has_more
        });
        let mut inbox = INBOX.lock();
        inbox.in_round.clear();
        inbox.streams.append(&mut streams);
        inbox.polling = !inbox.streams.is_empty();
        inbox.is_resting = inbox.tokens.is_empty() && !inbox.polling && take(&mut inbox.may_rest);
        if !inbox.tokens.is_empty() || inbox.is_resting {
            return take(&mut inbox.tokens);
        }
        if !(any_moved || inbox.nudged) {
            if inbox.polling {
                // With very many streams, a round itself takes long: rest at least as long.
                let sleep = (last_event.elapsed() / SLEEP_FRACTION).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
                WAKE.wait_for(&mut inbox, sleep.max(began.elapsed()));
            } else {
                WAKE.wait(&mut inbox);
            }
        }
        if any_moved || inbox.nudged {
            last_event = Instant::now();
        }
    }
}
