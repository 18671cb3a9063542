//! Memory that comes from, or goes to, someone else: a user's buffer, a library, a module, a process.

use super::allocation::{Allocation, Backing, Owner};
use super::heap::Heap;
use crate::driver::{Address, Block, Command, Extent, Place, SharedHandle, Space, code, feature};
use crate::error::{Error, Result};
use crate::order::{Fences, Weight, Work, dispatcher};
use crate::os::HUGE_PAGE_BYTES;
use std::sync::Arc;
use std::time::Duration;

impl Heap {
    /// Pins memory in place. `token` is posted once the allocation is gone and the driver has let go.
    /// That waits for every kernel, so `idle` is posted before it, once the allocation's own work is done.
    ///
    /// # Safety
    /// The range must stay mapped until then.
    pub unsafe fn register(
        self: &Arc<Self>,
        host: u64,
        bytes: u64,
        read_only: bool,
        idle: u64,
        token: u64,
    ) -> Result<Allocation> {
        let device = self.context.capabilities();
        let (needed, what) = if read_only {
            (feature::READ_ONLY_REGISTRATION, "read-only")
        } else {
            (feature::REGISTRATION, "existing")
        };
        if !device.has(needed) {
            return Err(Error::unsupported(format!(
                "{} cannot register {what} memory; copy it instead",
                device.name
            )));
        }
        if bytes == 0 {
            [idle, token].into_iter().for_each(dispatcher::post);
            return Ok(Allocation::empty(self.clone(), Space::Pinned));
        }
        let pin = || {
            // SAFETY: the caller's promise.
            self.context.call("register memory", |driver| unsafe { driver.register(host, bytes, read_only) })
        };
        let block = self.reserve(Space::Pinned, bytes, bytes, pin, |_, block| block).map_err(|error| {
            match error.code() {
            code::INVALID_VALUE => error.with_note(
                ". Linux cannot pin a writable mapping of a file on disk; map it read-only, or copy the file",
            ),
            _ => error.blame_argument(&[code::ALREADY_REGISTERED], || {
                format!(
                    "These {bytes} bytes overlap memory that is already registered, or the driver will not let \
                     them share a page with it; copy them instead"
                )
            }),
        }
        })?;
        Ok(Allocation::new(
            self.clone(),
            Space::Pinned,
            block,
            Backing::Registered { read_only, idle, token },
        ))
    }

    /// # Safety
    /// The range must be device memory for as long as the allocation has work.
    pub unsafe fn borrow(self: &Arc<Self>, device: u64, bytes: u64) -> Result<Allocation> {
        let refusal = || format!("{bytes} bytes at {device:#x} are not memory of this device");
        if bytes == 0 {
            return Ok(Allocation::empty(self.clone(), Space::Device));
        }
        if device == 0 || device.checked_add(bytes).is_none() {
            return Err(Error::argument(refusal()));
        }
        let block = self.context.call("borrow memory", |driver| driver.describe(device, bytes));
        let block = block.map_err(|error| error.blame_argument(&[code::INVALID_VALUE], refusal))?;
        Ok(Allocation::new(self.clone(), Space::Device, block, Backing::Unowned))
    }

    /// # Safety
    /// The block must stay valid until the owner is dropped and the work on its resource is done.
    pub(crate) unsafe fn owned_by(self: &Arc<Self>, owner: Arc<dyn Owner>, block: Block) -> Allocation {
        Allocation::new(self.clone(), Space::Device, block, Backing::Owned(owner))
    }

    /// An importer sees the driver's whole block, which is why that holds nothing else, and is zeroed.
    pub fn allocate_shareable(self: &Arc<Self>, bytes: u64) -> Result<Allocation> {
        let size = bytes.max(1).next_multiple_of(HUGE_PAGE_BYTES);
        let allocate = || self.context.call("allocate memory", |driver| driver.allocate(Space::Device, size));
        let whole = self.reserve(Space::Device, bytes, size, allocate, |_, block| block)?;
        let allocation =
            Allocation::new(self.clone(), Space::Device, Block { bytes, ..whole }, Backing::Whole(whole));
        let extent = Extent::linear(size);
        let zero = Command::Fill { to: Place::tight(Address::Device(whole.device), extent), extent, word: 0 };
        let stream = self.new_stream()?;
        // SAFETY: the block is kept until the stream has done this, or its device is lost.
        let work = Work::Device(Box::new(move |timeline| unsafe { timeline.issue("zero memory", &zero) }));
        let sequence = stream.submit(&[], Fences::new(), Weight::Short, work)?;
        stream.wait_for(sequence, Duration::from_micros(100), Duration::from_micros(100))?;
        Ok(allocation)
    }

    pub fn import(self: &Arc<Self>, handle: &SharedHandle, offset: u64, bytes: u64) -> Result<Allocation> {
        let refused = [code::INVALID_VALUE, code::INVALID_CONTEXT, code::MAP_FAILED, code::INVALID_HANDLE];
        let whole = self.context.call("open shared memory", |driver| driver.import(handle)).map_err(|error| {
            error.blame_argument(&refused, || {
                "The shared handle is damaged, or names nothing that this process can open. On a GPU, its exporter \
                 must be another process, and still have the buffer open"
                    .into()
            })
        })?;
        let fits = offset <= whole.bytes && bytes <= whole.bytes - offset;
        let block = if fits { whole.part(offset, bytes) } else { whole };
        // Made in any case, because dropping it closes the import.
        let allocation = Allocation::new(self.clone(), Space::Device, block, Backing::Imported(whole));
        if !fits {
            let size = whole.bytes;
            let message =
                format!("The shared handle is damaged: {bytes} bytes from {offset} are outside its {size}");
            return Err(Error::argument(message));
        }
        Ok(allocation)
    }
}

impl Allocation {
    /// Whether enabling peer access is sure to map it. That leaves out another library's memory pools and
    /// virtual mappings, on which a peer's kernel would fault, though its copies work.
    pub(crate) fn is_mapped_for_peers(&self) -> bool {
        matches!(self.backing, Backing::Piece(_) | Backing::Whole(_) | Backing::Growable(_))
            || self.block().bytes == 0
    }

    pub fn export(&self) -> Result<SharedHandle> {
        self.require_open()?;
        match self.backing {
            Backing::Whole(whole) if self.space() == Space::Device => {
                self.context().call("export memory", |driver| driver.export(whole))
            }
            _ => Err(Error::unsupported(
                "Exporting this buffer would expose its neighbours in the pool; use Device.allocateShareable",
            )),
        }
    }
}
