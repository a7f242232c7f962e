//! The tests. Each is a correct CUDA program on the device that it runs on.

use super::api::{Attribute, Handle};
use super::memory::{Attachment, COUNT, Kind, Values};
use super::session::Session;
use super::{Stop, Tried};
use crate::facts::probe::Test;
use crate::knowledge::errors::NOT_SUPPORTED;

const DEFAULT_STREAM: Handle = std::ptr::null_mut();

const FIRST_WRITE: &str = "the CPU's write before the kernel";
const READ_BACK: &str = "the CPU's read after the synchronize";

pub fn run(test: Test, session: &mut Session) -> Tried {
    let has_managed = test.is_managed().then(|| session.allows(Attribute::ManagedMemory)).flatten();
    let no_managed = || Err(Stop::Skip("the device has no managed memory".into()));
    if has_managed == Some(false) {
        return no_managed();
    }
    // Each test has its own values, so that memory left by another cannot pass for a result.
    let values = std::array::from_fn(|index| (index as u32 + 1).wrapping_mul(2_654_435_761) ^ test as u32);
    let result = match test {
        Test::DriverInit | Test::KernelLaunch => return kernel_launch(session, &values),
        Test::PinnedMemory => pinned_memory(session, &values),
        Test::ManagedRoundTrip => managed_round_trip(session, &values),
        Test::ManagedConcurrent => managed_concurrent(session, &values),
        Test::ManagedStreamAttach => managed_stream_attach(session, &values),
    };
    match result {
        Err(Stop::Missing) => Err(Stop::Skip("the driver lacks a function that it calls".into())),
        Err(Stop::Error(NOT_SUPPORTED)) if test.is_managed() && has_managed.is_none() => no_managed(),
        // A device that claims managed memory must at least make the round trip.
        Err(Stop::Error(NOT_SUPPORTED)) if test != Test::ManagedRoundTrip => {
            Err(Stop::Skip("the driver does not support a call that it makes".into()))
        }
        other => other,
    }
}

fn kernel_launch(session: &mut Session, values: &Values) -> Tried {
    let api = session.api;
    let buffer = session.allocate(Kind::Device)?;
    buffer.upload(api, values)?;
    session.add_one(buffer, DEFAULT_STREAM)?;
    api.synchronize()?;
    verify(values, &buffer.download(api)?)
}

/// Copies through pinned memory, then lets the kernel use it in place where the device maps it.
fn pinned_memory(session: &mut Session, values: &Values) -> Tried {
    let api = session.api;
    let can_map = session.allows(Attribute::CanMapHostMemory) == Some(true);
    let (pinned, on_device) =
        (session.allocate(Kind::Pinned { mapped: can_map })?, session.allocate(Kind::Device)?);
    pinned.write(api, FIRST_WRITE, values);
    on_device.upload_pinned(api, pinned)?;
    session.add_one(on_device, DEFAULT_STREAM)?;
    api.synchronize()?;
    on_device.download_pinned(api, pinned)?;
    let copied = pinned.read(api, READ_BACK);
    verify(values, &copied)?;

    let Some(Ok(mapped)) = can_map.then(|| pinned.mapped(api)) else { return Ok(()) };
    session.add_one(mapped, DEFAULT_STREAM)?;
    api.synchronize()?;
    verify(&copied, &pinned.read(api, READ_BACK))
}

fn managed_round_trip(session: &mut Session, values: &Values) -> Tried {
    let api = session.api;
    let buffer = session.allocate(Kind::Managed(Attachment::Global))?;
    buffer.write(api, FIRST_WRITE, values);
    session.add_one(buffer, DEFAULT_STREAM)?;
    api.synchronize()?;
    verify(values, &buffer.read(api, READ_BACK))
}

/// The CPU writes one buffer while a kernel on another is outstanding.
fn managed_concurrent(session: &mut Session, values: &Values) -> Tried {
    match session.allows(Attribute::ConcurrentManagedAccess) {
        Some(true) => {}
        Some(false) => return Err(Stop::Skip("concurrentManagedAccess is 0".into())),
        None => return Err(Stop::Skip("the driver does not tell concurrentManagedAccess".into())),
    }
    let api = session.api;
    let managed = Kind::Managed(Attachment::Global);
    let (busy, idle) = (session.allocate(managed)?, session.allocate(managed)?);
    busy.write(api, FIRST_WRITE, values);
    session.add_one(busy, DEFAULT_STREAM)?;
    idle.write(api, "the CPU's write while a kernel is outstanding", values);
    session.add_one(idle, DEFAULT_STREAM)?;
    api.synchronize()?;
    verify(values, &busy.read(api, READ_BACK))?;
    verify(values, &idle.read(api, READ_BACK))
}

/// The pattern that is safe without concurrent access, while another stream stays busy.
fn managed_stream_attach(session: &mut Session, values: &Values) -> Tried {
    let api = session.api;
    let unrelated = session.allocate(Kind::Device)?;
    unrelated.upload(api, values)?;
    let buffer = session.allocate(Kind::Managed(Attachment::Host))?;
    let (own, other) = (api.create_stream()?, api.create_stream()?);
    buffer.attach_to(api, own)?;
    api.synchronize_stream(own)?;

    session.add_one(unrelated, other)?;
    buffer.write(api, "the CPU's write while another stream is busy", values);
    session.add_one(buffer, own)?;
    api.synchronize_stream(own)?;
    verify(values, &buffer.read(api, "the CPU's read while another stream is busy"))?;

    api.synchronize()?;
    let _ = (api.destroy_stream(own), api.destroy_stream(other));
    verify(values, &unrelated.download(api)?)
}

fn verify(before: &Values, after: &Values) -> Tried {
    let steps = || before.iter().zip(after).map(|(before, after)| after.wrapping_sub(*before));
    match steps().filter(|&step| step != 1).count() {
        0 => Ok(()),
        wrong => {
            Err(Stop::Wrong { wrong, unchanged: steps().filter(|&step| step == 0).count(), total: COUNT })
        }
    }
}
