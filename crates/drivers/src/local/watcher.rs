//! The thread that looks after the machines between calls.

use std::{
    io,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;

use super::host::Host;

const WHILE_ENDING: Duration = Duration::from_millis(20);
const WHILE_RUNNING: Duration = Duration::from_millis(100);
const WHILE_EMPTY: Duration = Duration::from_secs(1);

/// Dropping it stops the thread, once that has seen to every earlier [`wake`](Self::wake).
pub struct Watcher(Option<(mpsc::SyncSender<()>, JoinHandle<()>)>);

impl Watcher {
    pub fn start(host: Arc<Mutex<Host>>) -> io::Result<Self> {
        let (wake, woken) = mpsc::sync_channel(1);
        let watch = move || {
            while woken.recv_timeout(tend(&host)) != Err(mpsc::RecvTimeoutError::Disconnected) {}
        };
        Ok(Self(Some((wake, thread::Builder::new().name("local-cloud".into()).spawn(watch)?))))
    }

    pub fn wake(&self) {
        if let Some((wake, _)) = &self.0 {
            let _already_woken = wake.try_send(());
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.0.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

/// Returns how long to rest.
pub fn tend(host: &Mutex<Host>) -> Duration {
    let mut host = host.lock();
    let expired = host.tend();
    let rest = match (host.any_ending(), host.alive()) {
        (true, _) => WHILE_ENDING,
        (false, 0) => WHILE_EMPTY,
        (false, _) => WHILE_RUNNING,
    };
    // A working folder can be large, and launches should not wait for its removal.
    drop(host);
    expired.iter().for_each(|folder| folder.remove());
    rest
}
