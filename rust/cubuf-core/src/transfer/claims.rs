//! Hands out the pieces of a transfer's chunks, each to one thread.
//!
//! It has no lock: with a dozen threads on pieces of some microseconds, one halved the rate of a
//! 4 MiB copy. One thread at a time may offer and stop; any may claim and give back.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

/// The most spans that may be unfinished at a time.
pub(super) const MOST_SPANS: usize = 16;
/// `Claims::next` has a span's number above these bits, and that of a piece of it within them.
const PIECE_BITS: u32 = 28;
const STOPPED: u64 = 1 << 63;

/// Bytes of a transfer, and where they lie if that is one range.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub at: u64,
    pub address: Option<u64>,
    pub bytes: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct Offer {
    at: AtomicU64,
    address: AtomicU64,
    bytes: AtomicU64,
    piece_bytes: AtomicU64,
    pieces: AtomicU64,
}

/// So that the threads which write it do not disturb those that read its neighbours.
#[derive(Default)]
#[repr(align(64))]
struct OwnLine(AtomicU64);

#[derive(Default)]
pub(super) struct Claims {
    offers: [Offer; MOST_SPANS],
    /// The pieces of each offer that have come back.
    returned: [OwnLine; MOST_SPANS],
    offered: OwnLine,
    next: OwnLine,
    has_failed: AtomicBool,
}

fn place_of(number: u64) -> usize {
    number as usize % MOST_SPANS
}

impl Claims {
    /// Returns the span's number. It must not be empty, and that [`MOST_SPANS`] before it be finished.
    pub fn offer(&self, span: Span, piece_bytes: u64) -> u64 {
        let number = self.offered.0.load(Relaxed);
        let (offer, pieces) = (&self.offers[place_of(number)], span.bytes.div_ceil(piece_bytes));
        assert!((1..1 << PIECE_BITS).contains(&pieces) && self.is_whole(number));
        offer.at.store(span.at, Relaxed);
        offer.address.store(span.address.unwrap_or(0), Relaxed);
        offer.bytes.store(span.bytes, Relaxed);
        offer.piece_bytes.store(piece_bytes, Relaxed);
        offer.pieces.store(pieces, Relaxed);
        self.returned[place_of(number)].0.store(0, Relaxed);
        self.offered.0.store(number + 1, Release);
        number
    }

    fn returned(&self, number: u64) -> u64 {
        self.returned[place_of(number)].0.load(Acquire)
    }

    fn is_whole(&self, number: u64) -> bool {
        self.returned(number) == self.offers[place_of(number)].pieces.load(Relaxed)
    }

    /// How many of a span's bytes have been moved. Once a piece has failed, none count.
    pub fn moved_bytes(&self, number: u64) -> u64 {
        let offer = &self.offers[place_of(number)];
        let bytes = offer.bytes.load(Relaxed).min(self.returned(number) * offer.piece_bytes.load(Relaxed));
        if self.has_failed.load(Relaxed) { 0 } else { bytes }
    }

    /// How many spans have pieces that nobody has claimed.
    pub fn open_spans(&self) -> u64 {
        self.offered.0.load(Relaxed).saturating_sub(self.next.0.load(Relaxed) >> PIECE_BITS)
    }

    pub fn has_open(&self) -> bool {
        self.open_spans() > 0
    }

    /// Returns a piece, and its span's number.
    pub fn claim(&self) -> Option<(Span, u64)> {
        let mut next = self.next.0.load(Acquire);
        loop {
            let (number, index) = (next >> PIECE_BITS, next % (1 << PIECE_BITS));
            if number >= self.offered.0.load(Acquire) {
                return None;
            }
            // If the exchange succeeds, the span was unfinished all along, so its place was not reused.
            let offer = &self.offers[place_of(number)];
            let after =
                if index + 1 == offer.pieces.load(Relaxed) { (number + 1) << PIECE_BITS } else { next + 1 };
            if let Err(now) = self.next.0.compare_exchange(next, after, AcqRel, Acquire) {
                next = now;
                continue;
            }
            let (piece_bytes, address) = (offer.piece_bytes.load(Relaxed), offer.address.load(Relaxed));
            let skipped = index * piece_bytes;
            let (at, bytes) =
                (offer.at.load(Relaxed) + skipped, piece_bytes.min(offer.bytes.load(Relaxed) - skipped));
            return Some((Span { at, address: (address != 0).then(|| address + skipped), bytes }, number));
        }
    }

    pub fn give_back(&self, number: u64, was_moved: bool) {
        if !was_moved {
            self.has_failed.store(true, Relaxed);
        }
        self.returned[place_of(number)].0.fetch_add(1, Release);
    }

    /// Hands out no more pieces, and returns whether all have come back.
    pub fn stop(&self) -> bool {
        let next = self.next.0.fetch_or(STOPPED, AcqRel) & !STOPPED;
        let (number, index, offered) =
            (next >> PIECE_BITS, next % (1 << PIECE_BITS), self.offered.0.load(Relaxed));
        (offered.saturating_sub(MOST_SPANS as u64)..number).all(|earlier| self.is_whole(earlier))
            && (number == offered || self.returned(number) == index)
    }
}
