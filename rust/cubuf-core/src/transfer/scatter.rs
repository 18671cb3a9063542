//! Moves many runs of bytes on a device: small ones by one kernel, and large ones by its copy engines.

use super::runs::Run;
use super::{Regions, plan};
use crate::driver::{Address, Command, Move};
use crate::error::Result;
use crate::memory::{Direction, Share, Slot, Staging};
use crate::order::{self, Fences, ScratchUse, Stream, Timeline};
use smallvec::SmallVec;
use std::sync::Arc;

/// From this size, the gap between two of an engine's copies costs no more than the kernel loses.
pub(super) const LARGE_RUN_BYTES: u64 = 1 << 20;
/// The kernel needs two commands itself.
const FEWEST_FOR_THE_KERNEL: usize = 3;
/// These fit in a cell of staging memory. The device starts on them while the next are listed.
const MOVES_IN_A_TABLE: usize = 5 << 10;
/// The bus idles until the first table goes. This much keeps it busy while a full one is listed.
const BYTES_IN_THE_FIRST_TABLE: u64 = 6 << 20;
/// A driver takes a small table at the call, but makes the caller wait once it holds 4 MB of them.
const MOST_BYTES_TO_WRITE: usize = 4 << 10;

/// For the work that a stream is issuing.
pub(super) struct Issuer {
    pub stream: Arc<Stream>,
    staging: Arc<Staging>,
}

/// The commands for some moves, issued as they add up.
struct Batch<'a> {
    issuer: &'a Issuer,
    table: Table,
    moves: Vec<Move>,
    bytes: u64,
    /// What they may add up to before they go.
    most_bytes: u64,
    crosses_bus: bool,
    /// What tables are sent from.
    slots: Vec<Slot>,
}

enum Table {
    /// These are too few for the kernel so far.
    NotYet(SmallVec<[(Run, Run); FEWEST_FOR_THE_KERNEL - 1]>),
    At(u64),
    /// Each move is a driver's copy, which is only slower.
    Unavailable,
}

impl Issuer {
    pub fn new(stream: &Arc<Stream>, regions: &Regions) -> Self {
        Self { stream: stream.clone(), staging: regions.home().heap().staging() }
    }

    pub fn timeline(&self) -> &Timeline {
        self.stream.timeline()
    }

    /// `is_mapped` says whether this device's kernels can use the runs' device addresses.
    ///
    /// # Safety
    /// The runs must stay valid until the stream is done, and no target overlap another run.
    pub unsafe fn scatter(
        &self,
        sources: impl Iterator<Item = Run>,
        targets: impl Iterator<Item = Run>,
        is_mapped: bool,
    ) -> Result<()> {
        let table = if is_mapped { Table::NotYet(SmallVec::new()) } else { Table::Unavailable };
        let mut batch = Batch {
            issuer: self,
            table,
            moves: Vec::new(),
            bytes: 0,
            most_bytes: BYTES_IN_THE_FIRST_TABLE,
            crosses_bus: false,
            slots: Vec::new(),
        };
        // SAFETY: the caller's promise.
        let outcome = unsafe { batch.add_all(sources, targets).and_then(|()| batch.launch()) };
        let slots = batch.slots;
        if !slots.is_empty() {
            order::after(Fences::from_iter([self.stream.fence_of_issuing()]), move || drop(slots));
        }
        outcome
    }
}

/// The unsafe functions require what [`Issuer::scatter`] does, and that the slots stay as long as the runs.
impl Batch<'_> {
    /// Cuts two sequences of as many bytes where either is cut, and joins what is contiguous in both.
    unsafe fn add_all(
        &mut self,
        mut sources: impl Iterator<Item = Run>,
        mut targets: impl Iterator<Item = Run>,
    ) -> Result<()> {
        let (Some(mut source), Some(mut target)) = (sources.next(), targets.next()) else { return Ok(()) };
        let (mut from, mut to) = (Run { bytes: 0, ..source }, Run { bytes: 0, ..target });
        loop {
            let bytes = source.bytes.min(target.bytes);
            if from.leads_to(source) && to.leads_to(target) {
                (from.bytes, to.bytes) = (from.bytes + bytes, to.bytes + bytes);
            } else {
                // SAFETY: the caller's promise.
                unsafe { self.add(from, to) }?;
                (from, to) = (Run { bytes, ..source }, Run { bytes, ..target });
            }
            let next_source = if source.bytes > bytes { Some(source.after(bytes)) } else { sources.next() };
            let next_target = if target.bytes > bytes { Some(target.after(bytes)) } else { targets.next() };
            // SAFETY: the caller's promise.
            let (Some(a), Some(b)) = (next_source, next_target) else { return unsafe { self.add(from, to) } };
            (source, target) = (a, b);
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, from: Run, to: Run) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if !matches!(self.table, Table::At(_)) || from.bytes >= LARGE_RUN_BYTES {
                return self.add_otherwise(from, to);
            }
            self.list(from, to);
            if self.moves.len() >= MOVES_IN_A_TABLE || self.bytes >= self.most_bytes {
                self.launch()
            } else {
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn list(&mut self, from: Run, to: Run) {
        let mut at = 0;
        while at < from.bytes {
            let bytes = Move::MAX_BYTES.min(from.bytes - at);
            self.moves.push(Move { from: from.device + at, to: to.device + at, bytes });
            at += bytes;
        }
        self.bytes += from.bytes;
        self.crosses_bus |= matches!(from.address, Address::Host(_)) | matches!(to.address, Address::Host(_));
    }

    #[inline(never)]
    unsafe fn add_otherwise(&mut self, from: Run, to: Run) -> Result<()> {
        let timeline = self.issuer.timeline();
        let (Table::NotYet(first), ..LARGE_RUN_BYTES) = (&mut self.table, from.bytes) else {
            // SAFETY: the caller's promise.
            return unsafe { copy_run(timeline, from.address, to.address, from.bytes) };
        };
        if first.len() + 1 < FEWEST_FOR_THE_KERNEL {
            first.push((from, to));
            return Ok(());
        }
        self.moves.reserve(MOVES_IN_A_TABLE);
        let mut all = std::mem::take(first).into_iter().chain([(from, to)]);
        self.table = timeline.scratch(ScratchUse::Table).map_or(Table::Unavailable, Table::At);
        // SAFETY: the caller's promise.
        all.try_for_each(|(from, to)| unsafe { self.add(from, to) })
    }

    /// Issues all that has been added.
    #[inline(never)]
    unsafe fn launch(&mut self) -> Result<()> {
        let timeline = self.issuer.timeline();
        self.most_bytes = u64::MAX;
        // SAFETY: the caller's promise; scratch memory is larger than a table, and lasts as long as the work.
        unsafe {
            match self.table {
                Table::At(table) if self.bytes > 0 => {
                    let table = match timeline.tape() {
                        Some(tape) => tape.keep_table(&self.moves),
                        None => self.send_table(table).map(|()| table)?,
                    };
                    let (bytes, crosses_bus) =
                        (std::mem::take(&mut self.bytes), std::mem::take(&mut self.crosses_bus));
                    timeline.issue(
                        "copy",
                        &Command::Moves {
                            table,
                            count: self.moves.drain(..).len() as u64,
                            bytes,
                            crosses_bus,
                        },
                    )
                }
                Table::NotYet(ref few) => few
                    .iter()
                    .try_for_each(|(from, to)| copy_run(timeline, from.address, to.address, from.bytes)),
                _ => Ok(()),
            }
        }
    }

    unsafe fn send_table(&mut self, to: u64) -> Result<()> {
        let Issuer { stream, staging } = self.issuer;
        // SAFETY: a `Move` is three integers.
        let table =
            unsafe { std::slice::from_raw_parts(self.moves.as_ptr().cast(), size_of_val(&self.moves[..])) };
        if table.len() <= MOST_BYTES_TO_WRITE {
            // SAFETY: the caller's promise.
            return unsafe { stream.timeline().issue("copy", &Command::Write { to, bytes: table }) };
        }
        // As a small copy's share, which takes nothing from the window of the transfer that it may be for.
        let (mut share, bytes) = (Share::new(staging.clone(), Direction::Upload, 0), table.len() as u64);
        let slot = share.take(stream.context(), bytes).map_or_else(|| Slot::pageable(bytes), Ok)?;
        let address = slot.address();
        self.slots.push(slot);
        // SAFETY: the slot is as long; and the caller's promise.
        unsafe {
            (address as *mut u8).copy_from_nonoverlapping(table.as_ptr(), table.len());
            plan::copy_linear(stream.timeline(), Address::Host(address), Address::Device(to), bytes)
        }
    }
}

/// Within host memory a driver would wait for the stream, and then copy on this thread. So such a run
/// takes a turn through the device.
unsafe fn copy_run(timeline: &Timeline, from: Address, to: Address, bytes: u64) -> Result<()> {
    // SAFETY: the caller's promise; scratch memory lasts as long as the stream's work.
    let copy = |from, to, bytes| unsafe { plan::copy_linear(timeline, from, to, bytes) };
    let (Address::Host(_), Address::Host(_)) = (from, to) else { return copy(from, to, bytes) };
    let stop = Address::Device(timeline.scratch(ScratchUse::Packing)?);
    (0..bytes).step_by(Timeline::SCRATCH_BYTES as usize).try_for_each(|at| {
        let step = Timeline::SCRATCH_BYTES.min(bytes - at);
        copy(from.plus(at), stop, step).and_then(|()| copy(stop, to.plus(at), step))
    })
}
