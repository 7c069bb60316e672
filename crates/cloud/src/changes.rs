//! A wake-up without a payload: whoever gets one lists the machines again.

use tokio::sync::watch;

/// The driver's end.
#[derive(Clone, Debug, Default)]
pub struct ChangeSignal(watch::Sender<()>);

impl ChangeSignal {
    pub fn raise(&self) {
        self.0.send_replace(());
    }

    pub fn subscribe(&self) -> Changes {
        Changes(self.0.subscribe())
    }
}

/// The listener's end. Changes merge, and none is lost between two waits.
#[derive(Clone, Debug)]
pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// Waits until something has changed since the last wait. Safe to cancel.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// As [`changed`](Self::changed), but says so instead of waiting.
    pub fn take(&mut self) -> bool {
        self.0.borrow_and_update().has_changed()
    }
}
