//! Records copies, fills and launches, by running their usual code against a stream with a tape.

use super::Graph;
use super::build::Step;
use super::summary::Summary;
use crate::element::Conversion;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, Launch, Module};
use crate::memory::{Allocation, Heap, Ticket};
use crate::order::{Access, Mode, Precedence, Resource, Stream, Take, Touch};
use crate::transfer::{self, Region, Regions};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

/// Some drivers crash when they make a node of more.
const MOST_PARAMETER_BYTES: usize = 4096;

pub struct Recording {
    heap: Arc<Heap>,
    stream: Arc<Stream>,
    /// `None` once finished.
    script: Mutex<Option<Script>>,
}

#[derive(Default)]
struct Script {
    /// The parts that a stand-in has ended.
    parts: Vec<Vec<Step>>,
    steps: Vec<Step>,
    precedence: Precedence,
    /// By address, each with the identity of its resource. A module's variables share one.
    buffers: HashMap<usize, (Weak<Allocation>, usize)>,
    modules: HashMap<usize, Arc<Module>>,
    summaries: HashMap<usize, Summary>,
}

impl Script {
    fn add(&mut self, Take { touches, commands, scratch, is_task }: Take) {
        if is_task {
            self.parts.push(std::mem::take(&mut self.steps));
            self.precedence = Precedence::default();
        } else if commands.is_empty() {
            return;
        } else {
            self.steps.push(Step { commands, after: self.precedence.add(&touches, scratch) });
        }
        for touch in touches.into_iter().filter(|touch| touch.effect.mode != Mode::Run) {
            self.summaries.entry(touch.resource).or_default().add(touch);
        }
    }
}

fn allocations(side: &Regions) -> impl Iterator<Item = &Arc<Allocation>> {
    side.iter().map(Region::allocation)
}

fn ended() -> Error {
    Error::closed("recording stream")
}

impl Recording {
    pub fn new(heap: Arc<Heap>) -> Result<Self> {
        heap.context().check()?;
        let stream = Stream::recording(heap.context(), &heap.failures);
        Ok(Self { heap, stream, script: Mutex::new(Some(Script::default())) })
    }

    pub fn copy(
        &self,
        source: &Arc<Regions>,
        target: &Arc<Regions>,
        conversion: Option<Conversion>,
    ) -> Result<()> {
        let buffers: Vec<_> = allocations(source).chain(allocations(target)).collect();
        self.record(&buffers, None, || transfer::copy(&self.stream, source, target, conversion))
    }

    pub fn fill(&self, target: &Arc<Regions>, pattern: u64, pattern_bytes: u32) -> Result<()> {
        let buffers: Vec<_> = allocations(target).collect();
        self.record(&buffers, None, || transfer::fill(&self.stream, target, pattern, pattern_bytes))
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn launch(&self, kernel: &Kernel, launch: Launch, is_stand_in: bool) -> Result<()> {
        let bytes = launch.parameter_bytes();
        if bytes > MOST_PARAMETER_BYTES {
            return Err(Error::argument(format!(
                "Kernel {} has {bytes} bytes of arguments, but a graph takes {MOST_PARAMETER_BYTES}; pass them \
                 in a buffer",
                kernel.name
            )));
        }
        let buffers: Vec<_> = launch.memory.iter().map(|it| it.memory.allocation.clone()).collect();
        // SAFETY: the caller's promise. The token is never posted.
        let work = || unsafe { kernel.launch(&self.stream, launch, is_stand_in.then_some(0)) }.map(Some);
        self.record(&Vec::from_iter(&buffers), Some(&kernel.module), work)
    }

    /// If this fails, the script is as it was.
    fn record(
        &self,
        buffers: &[&Arc<Allocation>],
        module: Option<&Arc<Module>>,
        work: impl FnOnce() -> Result<Option<u64>>,
    ) -> Result<()> {
        let mut script = self.script.lock();
        let script = script.as_mut().ok_or_else(ended)?;
        if buffers.iter().any(|it| !Arc::ptr_eq(it.context(), self.heap.context())) {
            return Err(Error::argument(
                "A graph cannot record memory of another device; copy it over before or after the launch",
            ));
        }
        work()?.ok_or_else(|| {
            Error::unsupported(
                "A graph cannot record this copy on a device that does not map host memory; copy between a \
                 whole PinnedBuffer or slice, and a DeviceBuffer",
            )
        })?;
        let mut take = self.stream.timeline().tape().ok_or_else(ended)?.take_last();
        // On a stream such kernels could share a variable, so they keep their order here too.
        if module.is_some_and(|it| it.may_have_variables) {
            take.touches.iter_mut().filter(|it| it.effect.mode == Mode::Run).for_each(|it| it.writes = true);
        }
        script.add(take);
        for &buffer in buffers {
            let resource = Touch::identity(buffer.checked_access(0, 0, Mode::Read).resource);
            script.buffers.insert(Arc::as_ptr(buffer) as usize, (Arc::downgrade(buffer), resource));
        }
        script.modules.extend(module.map(|it| (Arc::as_ptr(it) as usize, it.clone())));
        Ok(())
    }

    /// The driver looks at the memory when it is given the nodes, so [`Self::finish`] needs it on the device.
    pub fn hold_buffers(&self) -> Result<Option<Ticket>> {
        let script = self.script.lock();
        let buffers = script.as_ref().ok_or_else(ended)?.buffers.values().filter_map(|it| it.0.upgrade());
        self.heap.hold(&buffers.collect::<Vec<_>>())
    }

    pub fn finish(&self) -> Result<Graph> {
        let Script { mut parts, steps, buffers, modules, mut summaries, .. } =
            self.script.lock().take().ok_or_else(ended)?;
        parts.push(steps);
        let mut graph = Graph {
            heap: self.heap.clone(),
            resource: Resource::new("graph", 0),
            buffers: Vec::new(),
            touches: Vec::new(),
            parts: Vec::new(),
            modules: modules.into_values().collect(),
            recorder: self.stream.clone(),
            objects: Vec::new(),
        };
        for (index, (buffer, resource)) in buffers.into_values().enumerate() {
            let touches = summaries.remove(&resource).unwrap_or_default().into_touches(resource);
            graph.touches.extend(touches.into_iter().map(|touch| (index, touch)));
            graph.buffers.push(buffer);
        }
        let kept = graph.open_buffers()?;
        graph.accesses(&kept)?.iter().try_for_each(Access::require_within_size)?;
        let tables = graph.upload_tables(self.stream.timeline().tape().ok_or_else(ended)?.take_tables())?;
        // SAFETY: the buffers are kept for now, and each replay keeps them again.
        parts.iter().try_for_each(|steps| unsafe { graph.add_part(steps, tables) })?;
        Ok(graph)
    }
}
