//! Certificates that come from an ACME authority, and the proofs that it asks for.

use std::{collections::HashMap, sync::Arc};

use lowtide_model::Certificate;
use parking_lot::RwLock;
use rustls::{pki_types::PrivateKeyDer, sign::CertifiedKey};

use super::CRYPTO;

/// By host name. Clones share their content.
#[derive(Clone, Default)]
pub struct Keyring(Arc<RwLock<HashMap<String, Arc<CertifiedKey>>>>);

impl Keyring {
    /// Takes effect with the next handshake. A key that cannot sign is left out.
    pub fn insert(&self, host: &str, certificate: &Certificate) {
        self.0.write().extend(certified_key(certificate).map(|key| (host.into(), key)));
    }

    pub fn remove(&self, host: &str) {
        self.0.write().remove(host);
    }

    pub(crate) fn get(&self, host: &str) -> Option<Arc<CertifiedKey>> {
        self.0.read().get(host).cloned()
    }
}

/// The certificate is not parsed, since a proof has an extension that rustls would refuse.
pub(crate) fn certified_key(certificate: &Certificate) -> Option<Arc<CertifiedKey>> {
    let chain = certificate.chain.iter().cloned().map(Into::into).collect();
    let key = PrivateKeyDer::try_from(certificate.private_key.clone()).ok()?;
    Some(CertifiedKey::new(chain, CRYPTO.key_provider.load_private_key(key).ok()?).into())
}
