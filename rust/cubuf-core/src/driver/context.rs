//! A driver with its first fault, its spare events, and its background thread.

use super::code::{self, Code, Outcome};
use super::host::HostDriver;
use super::{Capabilities, Driver, Handle, Object, feature};
use crate::error::{Category, Error, Result, catch_panic};
use once_cell::sync::OnceCell;
use parking_lot::{Mutex, RwLock};
use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread;

const ATTEMPTS: usize = 3;
const SPARE_EVENTS: usize = 1024;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Background {
    jobs: VecDeque<Job>,
    running: bool,
}

/// One for each GPU, shared by every device opened on it, and one for each host device.
pub struct Context {
    driver: Box<dyn Driver>,
    fault: OnceCell<Error>,
    stopped: OnceCell<()>,
    /// Held for reading while work is handed to the driver, so that none slips in behind a stop.
    submitting: RwLock<()>,
    spare_events: Mutex<Vec<Handle>>,
    background: Mutex<Background>,
    /// Over all devices opened on this context.
    pub(crate) managed_bytes: AtomicU64,
}

impl Context {
    pub(super) fn new(driver: impl Driver) -> Arc<Self> {
        Arc::new(Self {
            driver: Box::new(driver),
            fault: OnceCell::new(),
            stopped: OnceCell::new(),
            submitting: RwLock::default(),
            spare_events: Mutex::default(),
            background: Mutex::default(),
            managed_bytes: AtomicU64::new(0),
        })
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.driver.capabilities()
    }

    pub fn is_host(&self) -> bool {
        self.capabilities().has(feature::HOST)
    }

    pub fn as_host(&self) -> Option<&HostDriver> {
        (&*self.driver as &dyn Any).downcast_ref()
    }

    pub fn free_memory(&self) -> Result<u64> {
        self.call("ask for the free memory", |driver| driver.free_memory())
    }

    /// Asks the driver something, since a kernel's fault shows only at the next call.
    pub fn is_lost(&self) -> bool {
        self.is_known_lost() || self.free_memory().is_err_and(|it| it.category() == Category::Fatal)
    }

    pub(crate) fn has_zeroed(&self, block: super::Block) -> bool {
        self.driver.has_zeroed(block)
    }

    /// For other libraries' calls on this thread, until [`super::cuda::restoring_context`] ends.
    pub fn make_current(&self) -> Result<()> {
        self.call("make the context current", |driver| driver.lend_context())
    }

    /// In the background: the driver may have to compile them, or wait for another library's kernel.
    pub(crate) fn load_builtins(self: &Arc<Self>) {
        let context = self.clone();
        self.in_background(move || context.driver.load_builtins());
    }

    pub(crate) fn reaches(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.driver.reaches(&*other.driver)
    }

    /// Whether the context is lost and its work is over. Never waits, so it is safe under a lock.
    pub(crate) fn has_stopped(&self) -> bool {
        self.fault.get().is_some_and(|fault| code::is_sticky(fault.code()) || self.stopped.get().is_some())
    }

    /// Asks no driver, and never waits.
    pub(crate) fn is_known_lost(&self) -> bool {
        self.fault.get().is_some()
    }

    /// Fails, citing the first fault, once the context is lost. It then waits for the work to stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(self.once_stopped(fault)))
    }

    /// Whoever learns of the fault may free what queued work uses, and only a sticky one has ended that work.
    #[cold]
    fn once_stopped(&self, fault: &Error) -> Error {
        if !code::is_sticky(fault.code()) {
            self.stopped.get_or_init(|| {
                drop(self.submitting.write());
                self.driver.stop(fault.code());
            });
        }
        fault.clone()
    }

    #[inline]
    pub(crate) fn call<T>(
        &self,
        operation: &'static str,
        call: impl FnOnce(&dyn Driver) -> Outcome<T>,
    ) -> Result<T> {
        self.check()?;
        // As an error, a panic takes the paths that put the accounts right.
        catch_panic(|| call(&*self.driver).map_err(|code| self.error(code, operation)))
    }

    /// Like [`Self::call`], for a call that queues work on memory.
    #[inline]
    pub(crate) fn submit(
        &self,
        operation: &'static str,
        call: impl FnOnce(&dyn Driver) -> Outcome<()>,
    ) -> Result<()> {
        self.call(operation, |driver| {
            let _under_way = self.submitting.read();
            self.fault.get().is_none().then(|| call(driver)).transpose()
        })?
        .map_or_else(|| self.check(), Ok)
    }

    /// For the calls that order depends on. If they keep failing, nothing is safe to do any more.
    pub(crate) fn insist<T>(
        &self,
        operation: &'static str,
        call: impl Fn(&dyn Driver) -> Outcome<T>,
    ) -> Result<T> {
        let mut result = self.call(operation, &call);
        for _ in 1..ATTEMPTS {
            if result.is_ok() {
                break;
            }
            result = self.call(operation, &call);
        }
        result.map_err(|error| self.lose(error.code(), operation))
    }

    /// Works on a lost context too, as far as its driver lets it.
    ///
    /// # Safety
    /// As for [`Driver::release`].
    pub(crate) unsafe fn release(&self, object: Object) {
        for _ in 0..ATTEMPTS {
            // SAFETY: the caller's promise; a failed attempt has released nothing.
            match catch_panic(|| Ok(unsafe { self.driver.release(object) })) {
                Ok(Ok(())) => return,
                Ok(Err(code)) => log::debug!("{object:?}: {}", self.error(code, "release an object")),
                Err(panic) => return log::error!("{object:?} may have leaked: {panic}"),
            }
        }
    }

    #[cold]
    fn error(&self, code: Code, operation: &'static str) -> Error {
        if code::is_sticky(code) { self.lose(code, operation) } else { plain_error(code, operation) }
    }

    fn lose(&self, code: Code, operation: &'static str) -> Error {
        let fault = self.fault.get_or_init(|| {
            let name = code::name(code);
            let message = format!(
                "{} is lost until the process restarts. Its first fault was {name} ({code}), seen when \
                 trying to {operation}; a kernel that ran before is the usual cause",
                self.capabilities().name
            );
            log::error!("{message}");
            Error::new(Category::Fatal, message).with_code(code, name, operation)
        });
        self.once_stopped(fault)
    }

    /// Runs a job that may block in the driver, on a thread that lasts while there are such jobs.
    pub(crate) fn in_background(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        {
            let mut background = self.background.lock();
            background.jobs.push_back(Box::new(job));
            if std::mem::replace(&mut background.running, true) {
                return;
            }
        }
        let context = self.clone();
        if thread::Builder::new().name("cubuf-release".into()).spawn(move || context.run_jobs()).is_err() {
            self.run_jobs();
        }
    }

    fn run_jobs(&self) {
        loop {
            let job = {
                let mut background = self.background.lock();
                background.running = !background.jobs.is_empty();
                background.jobs.pop_front()
            };
            let Some(job) = job else { return };
            let outcome = catch_panic(|| {
                job();
                Ok(())
            });
            if let Err(error) = outcome {
                log::error!("{error}");
            }
        }
    }
}

pub(super) fn plain_error(code: Code, operation: &'static str) -> Error {
    let name = code::name(code);
    let category = if code == code::OUT_OF_MEMORY { Category::OutOfMemory } else { Category::Driver };
    Error::new(category, format!("Could not {operation}: {name} ({code})")).with_code(code, name, operation)
}

/// A driver's event, which goes back to its context when dropped.
pub struct Event {
    context: Arc<Context>,
    handle: Handle,
    timed: bool,
}

impl Event {
    pub fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let spare = if timed { None } else { context.spare_events.lock().pop() };
        let handle = match spare {
            Some(handle) => handle,
            None => context.call("create an event", |driver| driver.new_event(timed))?,
        };
        Ok(Self { context: context.clone(), handle, timed })
    }

    pub(crate) fn handle(&self) -> Handle {
        self.handle
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn millis_since(&self, start: &Self) -> Result<f32> {
        if !Arc::ptr_eq(&self.context, &start.context) {
            return Err(Error::argument("The two events are on different devices, whose clocks differ"));
        }
        self.context.call("time two events", |driver| driver.elapsed_millis(start.handle, self.handle))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let mut spare = self.context.spare_events.lock();
        if !self.timed && spare.len() < SPARE_EVENTS {
            return spare.push(self.handle);
        }
        drop(spare);
        let (context, event) = (self.context.clone(), Object::Event(self.handle));
        // SAFETY: this was the only owner, and drivers keep an event that a stream still needs.
        self.context.in_background(move || unsafe { context.release(event) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{MIB, heap};
    use std::time::Duration;

    #[test]
    fn work_that_passed_the_check_is_refused_once_the_context_is_lost() {
        let heap = heap(MIB);
        let context = heap.context();
        let stopping = context.submitting.write();
        thread::scope(|scope| {
            let late = scope.spawn(|| context.submit("copy", |_| Ok(())));
            thread::sleep(Duration::from_millis(100));
            context.lose(code::ILLEGAL_ADDRESS, "wait for work");
            drop(stopping);
            assert_eq!(late.join().unwrap().unwrap_err().category(), Category::Fatal);
        });
    }
}
