//! The failures of queued work, which Java knows by their ids.

use crate::bridge::natives;
use crate::convert::{Longs, Throwable, crossing};
use crate::errors;
use crate::handles::STREAMS;
use crate::wire::NONE;
use cubuf_core::memory::Heap;
use cubuf_core::order::{Failure, Moment, Witness};
use std::sync::Arc;

crossing!(Moment as u64, from | _, moment | Ok(Moment(moment)), into | _, moment | moment.0);
crossing!(Option<Failure> as i64, from |_, id| Ok(Failure::find(id as u64)), into |_, failure| failure.map_or(NONE, |it| it.id() as i64));
crossing!(Vec<Failure> as Longs, into |_, failures| failures.iter().map(|it| it.id() as i64).collect());
crossing!(
    Witness as i64,
    from | _,
    id | Ok(match id {
        DEVICE_WITNESS => Witness::Device,
        CALLER_WITNESS => Witness::Caller,
        stream => Witness::Stream(stream as u64),
    })
);

pub const DEVICE_WITNESS: i64 = -1;
pub const CALLER_WITNESS: i64 = -2;

natives! {
    fn moment() -> Moment { Ok(Moment::now()) }

    /// What a wait that began at `since`, for the stream's work up to `sequence`, must report.
    fn failuresOf(device: Arc<Heap>, witness: u64, sequence: u64, since: Moment) -> Vec<Failure> {
        Ok(device.failures.of_stream(witness, sequence, since))
    }

    fn tellStream(device: Arc<Heap>, witness: u64, sequence: u64) -> () {
        device.failures.tell_stream(witness, sequence);
        Ok(())
    }

    fn unseenFailures(device: Arc<Heap>, since: Moment) -> Vec<Failure> { Ok(device.failures.unseen(since)) }

    fn forgetFailures(device: Arc<Heap>) -> () {
        device.failures.clear();
        Ok(())
    }

    /// What a stream is called in the failure log, also after it has been released.
    fn witnessOf(stream: i64) -> u64 { STREAMS.get(stream).map(|stream| stream.id) }

    /// Null if nothing depends on the failure any more.
    fn exceptionOf[env](failure: Option<Failure>) -> Throwable {
        Ok(failure.map(|it| errors::exception_of(env, &it)).transpose()?.unwrap_or_default().into())
    }

    fn tell(failure: Option<Failure>, witness: Witness) -> () {
        failure.inspect(|failure| failure.tell(witness));
        Ok(())
    }

    /// False too if nothing depends on the failure any more.
    fn isUnseen(failure: Option<Failure>) -> bool { Ok(failure.is_some_and(|it| !it.was_told_by(Moment::now()))) }

    /// The failure for which a task whose turn has come must be skipped.
    fn spoilerOf(stream: i64, sequence: u64) -> Option<Failure> {
        Ok(STREAMS.get(stream)?.is_task_ready(sequence, Default::default()).err().and_then(|it| Failure::behind(&it)))
    }
}
