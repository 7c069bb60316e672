//! TLS towards callers and towards machines.

mod callers;
mod issued;
mod machines;

use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, aws_lc_rs};

pub use self::issued::Keyring;
pub(crate) use self::{callers::acceptor, issued::certified_key, machines::Connector};

pub(crate) const HTTP_1: &[u8] = b"http/1.1";
pub(crate) const HTTP_2: &[u8] = b"h2";
pub(crate) const ACME: &[u8] = b"acme-tls/1";

static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));
