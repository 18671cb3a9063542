//! A copy that no one driver call can do: a list of regions against a host side, or against other regions.
//!
//! One thread leads it, and alone talks to the driver; any may help with its pieces. It holds its place
//! in program order, its memory and its slots until neither a device nor a worker can touch them.

use super::bus::Bus;
use super::claims::{Claims, Span};
use super::cpu::Store;
use super::crossing::Crossing;
use super::feed::Feed;
use super::footprint::apart;
use super::pace::{Pace, cached_part, store_for};
use super::passage::Passage;
use super::pieces::{Claim, NO_MISFIT, Pieces};
use super::queue::require_match;
use super::ring::{Ring, Stage};
use super::{Piece, Reach, Regions};
use crate::driver::{Address, Space};
use crate::element::Conversion;
use crate::error::{Error, Result};
use crate::memory::{Direction, SLAB_CELLS, Share};
use crate::order::{self, Failure, Fences, Lane, Stream, Task};
use parking_lot::Mutex;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A stop takes effect within two parts of this many slabs' size.
const FEED_SLABS: u64 = 8;

/// What the regions are copied from or to.
pub enum Other {
    /// Bytes that only the workers can move. If they are a view of a region, that is ordered too.
    Host {
        reach: Reach,
        view: Option<Arc<Regions>>,
    },
    Regions(Arc<Regions>),
}

/// What the leader is told.
pub struct Step {
    pub piece: Option<Piece>,
    pub is_done: bool,
    /// How far it has got, in the bytes that cross the bus.
    pub moved: u64,
    /// How many should work on it now, the leader included.
    pub threads: u32,
    /// The uploads whose turn comes first, if it has nothing to do until then.
    pub waits_for: usize,
}

/// A task on a stream, which ends when dropped.
struct Turn {
    stream: Arc<Stream>,
    sequence: u64,
    failure: Option<Failure>,
    ends_in_a_watch: bool,
    _lane: Option<Lane>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let finish = if self.ends_in_a_watch { Stream::finish_task_briefly } else { Stream::finish_task };
        finish(&self.stream, self.sequence, self.failure.take());
    }
}

enum Progress {
    Waiting,
    /// The CPU reaches both sides, so all the bytes are offered at once.
    Direct,
    Staged(Box<Ring>),
    Fed(Box<Feed>),
    Done,
}

impl Progress {
    /// The work that may still touch the transfer's memory.
    fn fences(&self) -> Fences {
        match self {
            Self::Staged(ring) => ring.fences(),
            Self::Fed(feed) => feed.bus.fences().collect(),
            _ => Fences::new(),
        }
    }
}

/// Dropped in this order, so that whoever follows the turn finds the slots free and the memory let go.
struct Holdings {
    leaders_claim: Option<Claim>,
    early_error: Option<Error>,
    progress: Progress,
    regions: Arc<Regions>,
    other: Option<Arc<Regions>>,
    _view: Option<Arc<Regions>>,
    turn: Turn,
}

pub struct Transfer {
    sequence: u64,
    crossing: Crossing,
    threads: u32,
    pieces: Pieces,
    /// `None` once it has ended.
    holdings: Mutex<Option<Holdings>>,
}

/// The address of page-locked regions that a worker can use as they are.
fn plain_address(regions: &Regions, direction: Direction) -> Option<u64> {
    let needs_streaming_loads =
        direction == Direction::Download && regions.home().space() == Space::WriteCombined;
    Some(regions.contiguous().filter(|_| !needs_streaming_loads)?.place.address.raw())
}

/// The address of the other side, if the bus of these regions can use it as it is.
fn bus_address(regions: &Regions, other: &Regions) -> Option<Address> {
    let is_reached = !regions.is_page_locked() && other.is_reached_by(regions.home().context());
    Some(other.contiguous().filter(|_| is_reached)?.place.address)
}

/// Whether the bus should rather be that of the other side. A GPU's staging memory suits a host device too.
fn is_better_swapped(regions: &Regions, other: &Regions) -> bool {
    let is_host = |side: &Regions| side.home().context().is_host();
    !other.is_page_locked()
        && bus_address(regions, other).is_none()
        && (regions.is_page_locked()
            || bus_address(other, regions).is_some()
            || (is_host(regions) && !is_host(other)))
}

impl Transfer {
    /// Takes a place in program order: on a stream, which posts `token` when the turn comes, or by
    /// itself. At most `threads` will work on it.
    pub fn queue(
        stream: Option<Arc<Stream>>,
        token: Option<u64>,
        regions: Arc<Regions>,
        direction: Direction,
        other: Other,
        conversion: Option<Conversion>,
        threads: u32,
    ) -> Result<Self> {
        let (reach, view, other) = match other {
            Other::Host { reach, view } => (reach, view, None),
            Other::Regions(other) if is_better_swapped(&regions, &other) => {
                return Self::queue(
                    stream,
                    token,
                    other,
                    direction.reversed(),
                    Other::Regions(regions),
                    conversion,
                    threads,
                );
            }
            // Regions have no worker that could convert as it moves.
            Other::Regions(other) => {
                (if conversion.is_some() { Reach::BulkMoves } else { Reach::Native }, None, Some(other))
            }
        };
        let is_upload = direction == Direction::Upload;
        if let Some(other) = &other {
            let (source, target) = if is_upload { (other, &regions) } else { (&regions, other) };
            require_match(source, target, conversion)?;
        }
        let crossing = match other.as_ref().and_then(|other| bus_address(&regions, other)) {
            Some(_) => Crossing::as_other_side(&regions, direction, conversion),
            None => Crossing::narrower(&regions, direction, conversion),
        }?;
        let others = view.as_ref().or(other.as_ref()).map(|other| other.accesses(!is_upload)).transpose()?;
        let accesses = apart(others.unwrap_or_default(), regions.accesses(is_upload)?)?;
        let (stream, lane) = match stream {
            Some(stream) => (stream, None),
            None => regions.home().heap().lanes().take().map(|lane| (lane.clone(), Some(lane)))?,
        };
        if is_upload && other.as_ref().is_none_or(|source| source.is_page_locked()) {
            regions.iter().for_each(|region| region.place(&stream));
        }
        let sequence = stream.queue_task(&accesses, Task { token, foreign: false })?;
        drop(accesses);

        let (total, cell, is_direct) =
            (crossing.bytes, regions.home().heap().cell_bytes(), regions.is_page_locked());
        let bus_reads_next = is_upload && !is_direct;
        let store = store_for(total, cell, reach, bus_reads_next);
        let is_scattered = is_direct && plain_address(&regions, direction).is_none();
        let pieces = Pieces {
            claims: Claims::default(),
            passage: Passage { direction, reach, conversion: crossing.far },
            misfit: NO_MISFIT.into(),
            store,
            // What the CPU narrows leaves the bus time to spare, and streaming it is up to 40% faster.
            cached: if bus_reads_next && store == Store::Streamed && crossing.far.is_none() {
                cached_part(total, cell, threads)
            } else {
                0..0
            },
            scattered: if is_scattered { Arc::downgrade(&regions) } else { Weak::new() },
            host: other
                .as_ref()
                .filter(|other| other.is_page_locked())
                .map(Arc::downgrade)
                .unwrap_or_default(),
        };
        let turn = Turn { stream, sequence, failure: None, ends_in_a_watch: false, _lane: lane };
        let holdings = Holdings {
            leaders_claim: None,
            early_error: None,
            progress: Progress::Waiting,
            regions,
            other,
            _view: view,
            turn,
        };
        Ok(Self { sequence, crossing, threads: threads.max(1), pieces, holdings: Mutex::new(Some(holdings)) })
    }

    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Polls for its turn for at most `spin`. After an error it has moved nothing, and may be started again.
    pub fn start(&self, spin: Duration) -> Result<bool> {
        let mut holdings = self.holdings.lock();
        let Some(Holdings { progress: progress @ Progress::Waiting, regions, other, turn, .. }) =
            &mut *holdings
        else {
            return Err(Error::argument("The transfer has started already"));
        };
        if !turn.stream.is_task_ready(turn.sequence, spin)? {
            return Ok(false);
        }
        let (heap, direction) = (regions.home().heap(), self.pieces.passage.direction);
        let Crossing { bytes: total, near, far } = self.crossing;
        let remote = other.as_ref().filter(|other| !other.is_page_locked());
        let pace = Pace::new(regions, total, self.pieces.passage, remote.is_none().then_some(self.threads));
        *progress = if regions.is_page_locked() || total == 0 {
            heap.context().check()?;
            let span = Span { at: 0, address: plain_address(regions, direction), bytes: total };
            (total > 0).then(|| self.pieces.claims.offer(span, pace.piece_bytes(total)));
            Progress::Direct
        } else if let Some(address) = other.as_ref().and_then(|other| bus_address(regions, other)) {
            let part_bytes = FEED_SLABS * SLAB_CELLS * heap.cell_bytes();
            Progress::Fed(Box::new(Feed::new(
                Bus::new(regions, direction, near, total)?,
                address,
                total,
                part_bytes,
            )))
        } else {
            let near = Stage::Bus(Bus::new(regions, direction, near, total)?);
            let far = remote.map(|remote| Bus::new(remote, direction.reversed(), far, total)).transpose()?;
            let far = far.map_or(Stage::Cpu, Stage::Bus);
            let (fill, drain) = if direction == Direction::Upload { (far, near) } else { (near, far) };
            let share = Share::new(heap.staging(), direction, total);
            let needs_shared_cache = remote.is_none() && !self.pieces.cached.is_empty();
            let place = needs_shared_cache.then(|| share.get_in_line(heap.context()));
            Progress::Staged(Box::new(Ring::new(fill, drain, share, place, pace, total)))
        };
        Ok(true)
    }

    /// If its turn has come and a bus can do it all, puts the first of it on that bus and returns true.
    pub fn start_if_ready(&self) -> bool {
        let is_fed =
            |it: &Holdings| it.other.as_ref().is_some_and(|other| bus_address(&it.regions, other).is_some());
        if !self.holdings.lock().as_ref().is_some_and(is_fed) || !self.start(Duration::ZERO).unwrap_or(false)
        {
            return false;
        }
        let error = self.lead(Duration::ZERO).err();
        self.holdings.lock().iter_mut().for_each(|holdings| holdings.early_error = error.clone());
        true
    }

    /// Takes the leader's last piece as moved, and keeps the chunks going until there is another, some
    /// progress, or `spin` is over.
    pub fn lead(&self, spin: Duration) -> Result<Step> {
        let mut holdings = self.holdings.lock();
        let Holdings { leaders_claim, early_error, progress, regions, .. } =
            holdings.as_mut().ok_or_else(|| Error::closed("transfer"))?;
        early_error.take().map_or(Ok(()), Err)?;
        self.pieces.give_back(leaders_claim.take(), true);
        let (mut start, mut first_moved) = (None, None);
        loop {
            self.pieces.check()?;
            let (is_done, moved, threads) = match progress {
                Progress::Waiting => return Err(Error::argument("The transfer has not started")),
                Progress::Direct => {
                    let moved = self.pieces.claims.moved_bytes(0);
                    (moved == self.crossing.bytes, moved, self.threads)
                }
                Progress::Staged(ring) => {
                    // SAFETY: `end` keeps the ring until the pieces have stopped and its fences have passed.
                    let is_done = unsafe { ring.pump(regions.home().context(), &self.pieces.claims) }?;
                    (is_done, ring.progress(), ring.threads(&self.pieces.claims))
                }
                // SAFETY: `end` keeps the holdings until the feed's fences have passed.
                Progress::Fed(feed) => (unsafe { feed.pump() }?, feed.landed, 1),
                Progress::Done => (true, self.crossing.bytes, 1),
            };
            if is_done {
                *progress = Progress::Done;
            }
            let waits_for = if let Progress::Staged(ring) = progress { ring.waits_for() } else { 0 };
            *leaders_claim = self.pieces.claim();
            let piece = leaders_claim.as_ref().map(|claim| claim.opened.piece);
            let has_moved = *first_moved.get_or_insert(moved) != moved;
            if is_done
                || piece.is_some()
                || has_moved
                || threads == 0
                || start.get_or_insert_with(Instant::now).elapsed() >= spin
            {
                return Ok(Step { piece, is_done, moved, threads, waits_for });
            }
            std::hint::spin_loop();
        }
    }

    /// Hands out no more pieces, and returns whether the other side is now left alone.
    pub fn stop(&self) -> bool {
        let mut guard = self.holdings.lock();
        let Some(holdings) = &mut *guard else { return true };
        let fences = holdings.other.as_ref().map(|_| holdings.progress.fences()).unwrap_or_default();
        self.take_back_pieces(holdings)
            && fences.iter().all(|it| it.stream.has_passed(it.sequence, Duration::ZERO).unwrap_or(true))
    }

    fn take_back_pieces(&self, holdings: &mut Holdings) -> bool {
        self.pieces.give_back(holdings.leaders_claim.take(), false);
        self.pieces.claims.stop()
    }

    /// Stops it wherever it is, and unless a piece is still out, lets go. It never waits: chunks that
    /// are on a bus keep the holdings, and so later work, until they have landed. `failure` marks its
    /// target; if it is not done, that is marked in any case.
    pub fn end(&self, failure: Option<Failure>) -> bool {
        let mut guard = self.holdings.lock();
        let Some(holdings) = &mut *guard else { return true };
        let turn = &mut holdings.turn;
        let is_whole = matches!(holdings.progress, Progress::Done);
        let is_skipped = || turn.stream.is_task_ready(turn.sequence, Duration::ZERO).is_err();
        let stopped = || {
            (!is_whole && !is_skipped()).then(|| Failure::new(Error::closed("copy into these bytes"), true))
        };
        turn.failure = failure.or(turn.failure.clone()).or_else(stopped);
        let Some(mut holdings) = guard.take_if(|holdings| self.take_back_pieces(holdings)) else {
            return false;
        };
        drop(guard);
        let fences = holdings.progress.fences();
        holdings.turn.ends_in_a_watch = !fences.is_empty();
        order::after(fences, move || drop(holdings));
        true
    }
}

impl Drop for Transfer {
    /// No piece is out, since each helper keeps the transfer.
    fn drop(&mut self) {
        self.end(None);
    }
}

/// Another thread's part in a transfer. A piece that it has when dropped counts as not moved.
pub struct Helper {
    transfer: Arc<Transfer>,
    claim: Option<Claim>,
}

impl Helper {
    pub fn new(transfer: Arc<Transfer>) -> Self {
        Self { transfer, claim: None }
    }

    /// Takes its last piece as moved.
    pub fn finish_piece(&mut self) {
        self.transfer.pieces.give_back(self.claim.take(), true);
    }

    /// Finishes its last piece, and returns another if there is one within `spin`.
    pub fn next(&mut self, spin: Duration) -> Option<Piece> {
        self.finish_piece();
        let mut start = None;
        loop {
            self.claim = self.transfer.pieces.claim();
            if self.claim.is_some() || start.get_or_insert_with(Instant::now).elapsed() >= spin {
                return self.claim.as_ref().map(|claim| claim.opened.piece);
            }
            std::hint::spin_loop();
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.transfer.pieces.give_back(self.claim.take(), false);
    }
}
