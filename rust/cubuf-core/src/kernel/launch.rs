//! Checks a launch against its kernel, and queues it.

use super::{Kernel, Value, Values};
use crate::driver::{self, Command};
use crate::error::{Error, Result};
use crate::memory::Owner;
use crate::order::{Access, Fences, Mode, Stream, Task, Timeline, Weight, Work};
use crate::transfer::MemoryUse;
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Argument {
    pub bytes: usize,
    pub alignment: usize,
    pub values: Values,
}

/// Memory whose address is an argument, or a field of one.
pub struct MemoryArgument {
    pub memory: MemoryUse,
    /// Which of the values gets the address.
    pub word: usize,
}

pub struct Launch {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: SmallVec<[Argument; 8]>,
    /// The arguments, each starting on a word.
    pub values: SmallVec<[u64; 8]>,
    pub memory: SmallVec<[MemoryArgument; 4]>,
}

impl Launch {
    /// The size of the kernel's parameter block.
    pub(crate) fn parameter_bytes(&self) -> usize {
        self.arguments.iter().fold(0, |end, it| end.next_multiple_of(it.alignment.max(1)) + it.bytes)
    }
}

impl Kernel {
    pub fn best_block_size(&self, shared_bytes: u32) -> Result<u32> {
        self.require_shared_memory(shared_bytes)?;
        let handle = self.function.handle;
        let size =
            self.module.context().call("find a block size", |it| it.best_block_size(handle, shared_bytes))?;
        Ok(size.max(1))
    }

    fn require_shared_memory(&self, bytes: u32) -> Result<()> {
        let (name, most) = (&self.name, self.function.max_shared_bytes);
        if bytes > most {
            return Err(Error::argument(format!(
                "Kernel {name} can have {most} bytes of dynamic shared memory, not {bytes}"
            )));
        }
        Ok(())
    }

    fn check(&self, launch: &Launch) -> Result<()> {
        let (name, most) = (&self.name, self.function.max_threads);
        let threads = launch.threads.iter().fold(1u32, |all, &each| all.saturating_mul(each));
        if threads > most {
            return Err(Error::argument(format!(
                "Kernel {name} can have {most} threads a block, not {threads}"
            )));
        }
        self.require_shared_memory(launch.shared_bytes)?;
        let given = &launch.arguments;
        if given.iter().map(|argument| argument.bytes.div_ceil(8)).sum::<usize>() != launch.values.len() {
            return Err(Error::argument("The arguments and their values differ in size"));
        }
        let Some(sizes) = &self.function.parameter_sizes else { return Ok(()) };
        if sizes.len() != given.len() {
            return Err(Error::argument(format!(
                "Kernel {name} takes {} arguments, but was given {}",
                sizes.len(),
                given.len()
            )));
        }
        let fits = |at: usize| sizes[at] == given[at].bytes && self.takes[at].includes(given[at].values);
        (0..sizes.len())
            .find(|&at| !fits(at))
            .map_or(Ok(()), |at| Err(self.mismatch(at, sizes[at], given[at])))
    }

    /// Refuses an array of another type. [`Value::Buffer`] stands for one that has none.
    pub fn may_write_array(&self, index: usize, element: Value) -> Result<bool> {
        let Some(&(elements, may_write)) = self.takes_arrays.get(index) else { return Ok(true) };
        if element == Value::Buffer || elements.has(element) {
            return Ok(may_write);
        }
        let parameter = &self.parameters[index];
        let remedy = match parameter.pointee() {
            None => "check the arguments' order",
            Some((target, _)) if target.ends_with('*') => "rows go end to end, so declare a plain pointer",
            Some(_) => "nothing is converted, so change one of them, or pass a buffer",
        };
        let given = format!("{element:?}").to_lowercase();
        Err(Error::argument(format!(
            "{} is {}, but was given {given}[]; {remedy}",
            self.argument_name(index),
            parameter.type_name()
        )))
    }

    fn argument_name(&self, index: usize) -> String {
        let name = &self.parameters[index].name;
        let name = if name.is_empty() { String::new() } else { format!(" ({name})") };
        format!("Argument {index}{name} of kernel {}", self.name)
    }

    #[cold]
    fn mismatch(&self, index: usize, bytes: usize, given: Argument) -> Error {
        let (parameter, Argument { values, bytes: given_bytes, .. }) = (&self.parameters[index], given);
        let remedy = if values.has(Value::Struct) {
            "check its fields' types and alignment"
        } else if values.has(Value::Buffer) {
            "check the arguments' order"
        } else if parameter.pointee().is_some() {
            "pass a buffer, a long address, or 0L for null"
        } else {
            "nothing is converted, so cast it"
        };
        Error::argument(format!(
            "{} is {} ({bytes} bytes), but was given {values} ({given_bytes} bytes); {remedy}",
            self.argument_name(index),
            parameter.type_name()
        ))
    }

    /// Queues the kernel or, given a token, a task that stands in for it.
    ///
    /// # Safety
    /// The kernel must touch only the memory that it is given, and write only what is marked so.
    pub unsafe fn launch(
        &self,
        stream: &Arc<Stream>,
        mut launch: Launch,
        stand_in: Option<u64>,
    ) -> Result<u64> {
        let context = self.module.context();
        context.check()?;
        if !Arc::ptr_eq(context, stream.context()) {
            return Err(Error::argument(format!(
                "Kernel {} was loaded on another device than the stream's",
                self.name
            )));
        }
        self.check(&launch)?;
        let memory = std::mem::take(&mut launch.memory);
        let mut accesses = SmallVec::<[Access; 5]>::new();
        accesses.push(self.module.resource().run());
        for MemoryArgument { memory: each, word } in &memory {
            if !Arc::ptr_eq(context, each.allocation.context()) {
                each.allocation.require_open()?;
                return Err(Error::argument(format!(
                    "Kernel {} was given memory of another device; copy it over",
                    self.name
                )));
            }
            let mut access = each.access()?;
            if self.const_words.contains(word) {
                // It is still ordered as it was given, but a failure has not spoiled it.
                access.effect.mode = Mode::Read;
            }
            accesses.push(access);
            let value =
                launch.values.get_mut(*word).ok_or_else(|| Error::argument("An address has no argument"))?;
            *value = each.allocation.part(each.offset, each.bytes)?.device;
        }
        if !launch.blocks.contains(&0) {
            let uses = memory.iter().zip(&accesses[1..]);
            uses.for_each(|(argument, access)| argument.memory.allocation.place(stream, &access.effect));
        }
        let work = match stand_in {
            _ if launch.blocks.contains(&0) => Work::Nothing,
            Some(token) => Work::Task(Task { token: Some(token), foreign: false }),
            None => {
                let (function, checked) = (self.function.handle, self.function.parameter_sizes.is_some());
                // SAFETY: the accesses keep the module and the memory; and the caller's promise.
                Work::Device(Box::new(move |timeline| unsafe { issue(timeline, function, &launch, checked) }))
            }
        };
        stream.submit(&accesses, Fences::new(), Weight::Long, work)
    }
}

/// Unchecked arguments go as one block with its size, so that the driver cannot read past them.
unsafe fn issue(timeline: &Timeline, function: driver::Handle, launch: &Launch, checked: bool) -> Result<()> {
    let sizes: SmallVec<[usize; 8]> = launch.arguments.iter().map(|argument| argument.bytes).collect();
    let (block, packed_bytes) = if checked { (Vec::new(), 0) } else { pack(launch) };
    let command = Command::Launch(driver::Launch {
        function,
        blocks: launch.blocks,
        threads: launch.threads,
        shared_bytes: launch.shared_bytes,
        values: if checked { &launch.values } else { &block },
        sizes: checked.then_some(&sizes),
        packed_bytes,
    });
    // SAFETY: the caller's promise.
    unsafe { timeline.issue("launch a kernel", &command) }
}

/// Lays the arguments out as a kernel's parameter block, and returns that with its size.
fn pack(launch: &Launch) -> (Vec<u64>, usize) {
    let mut words = launch.values.iter();
    let mut bytes = Vec::new();
    for argument in &launch.arguments {
        bytes.resize(bytes.len().next_multiple_of(argument.alignment.max(1)), 0);
        let end = bytes.len() + argument.bytes;
        bytes.extend(words.by_ref().take(argument.bytes.div_ceil(8)).flat_map(|word| word.to_le_bytes()));
        bytes.truncate(end);
    }
    let word_of = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    (bytes.chunks(8).map(word_of).collect(), bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_block_has_each_argument_at_its_alignment() {
        let launch = Launch {
            blocks: [1; 3],
            threads: [1; 3],
            shared_bytes: 0,
            arguments: [1, 4, 8, 2]
                .map(|bytes| Argument { bytes, alignment: bytes, values: Values(0) })
                .into_iter()
                .collect(),
            values: [0x11, 0x2222_2222, 0x3333_3333_3333_3333, 0x4444].into_iter().collect(),
            memory: SmallVec::new(),
        };
        assert_eq!(pack(&launch), (vec![0x2222_2222_0000_0011, 0x3333_3333_3333_3333, 0x4444], 18));
    }
}
