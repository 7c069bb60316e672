//! What an Elastigroup's machines say of themselves, and what they run at their end.

use lowtide_model::{Launch, Os, Signals, UserData};

use super::Elastigroup;
use crate::findings::Findings;
use crate::kinds::{cloud::Cloud, elements, seconds, user_data};
use crate::path::child;
use crate::schema::declare::{choices, properties};

/// For a shutdown script, and for the signal that follows it.
const SHUTDOWN_SECONDS: u32 = 120;
const READY_SECONDS: u32 = 1800;
/// What EC2's 16 KiB of user data leave beside the part that lets a machine signal.
const SCRIPT_BYTES: usize = 14 << 10;

properties! {
    /// A signal that each machine is expected to give.
    pub struct Signal {
        /// Which one.
        name: SignalName => required(),
        /// Seconds to wait for it. Unset, 1800 from the launch for readiness, and 120 for a shutdown.
        timeout: u32 => range(1, 3600),
    }
}

choices! {
    /// What a machine signals.
    pub enum SignalName {
        /// It may get traffic. One that stays silent is replaced.
        Ready = "INSTANCE_READY",
        /// It may be terminated. The wait takes the place of `drainingTimeout`.
        ReadyToShutDown = "INSTANCE_READY_TO_SHUTDOWN",
    }
}

impl Elastigroup {
    pub(super) fn add_signals(
        &mut self,
        launch: &mut Launch,
        cloud: &Cloud,
        findings: &mut Findings,
    ) {
        let mut signals = Signals::default();
        for (at, signal) in elements("signals", self.signals.take()) {
            let (slot, usual) = match signal.name {
                Some(SignalName::Ready) => (&mut signals.ready, READY_SECONDS),
                Some(SignalName::ReadyToShutDown) => (&mut signals.shutdown, SHUTDOWN_SECONDS),
                None => continue,
            };
            if slot.replace(seconds(signal.timeout.unwrap_or(usual))).is_some() {
                findings.error(child(&at, "name"), "this signal is listed already");
            }
        }
        let script = self.shutdown_script.take();
        launch.shutdown_script =
            script.and_then(|it| user_data::read(&it, "shutdownScript", false, findings));
        if launch.shutdown_script.is_some() && signals.shutdown.is_none() {
            (signals.shutdown, signals.after_drain) = (Some(seconds(SHUTDOWN_SECONDS)), true);
        }
        launch.signals = signals;

        let at = if launch.shutdown_script.is_some() { "shutdownScript" } else { "signals" };
        let size = |script: &Option<UserData>, is_plain: fn(&[u8]) -> bool| {
            let bytes = script.as_ref().map_or(&[][..], UserData::expose_bytes);
            if is_plain(bytes) { bytes.len() } else { bytes.len().div_ceil(3) * 4 }
        };
        if !cloud.is_real || !signals.are_used() {
        } else if launch.blueprint.os == Os::Windows {
            findings.error(
                at,
                "a machine gets its credential through cloud-init, which Windows images lack",
            );
        } else if size(&launch.user_data, <[u8]>::is_ascii)
            + size(&launch.shutdown_script, |_| false)
            > SCRIPT_BYTES
        {
            findings.error(
                at,
                "with signals, `userData` and `shutdownScript` may come to 14 KiB together",
            );
        }
    }
}
