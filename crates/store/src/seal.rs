//! Encryption of single values, each bound to the row that holds it.
//!
//! A sealed value is the key's id, a random nonce, and then JSON under XChaCha20-Poly1305.

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use hmac::{Hmac, Mac};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256, Sha512};

use crate::{Error, Result, random};

const NONCE_BYTES: usize = 24;

pub(crate) struct Key {
    id: [u8; 4],
    cipher: XChaCha20Poly1305,
    /// Derived, so that no key has two uses.
    signing: [u8; 64],
}

impl Key {
    pub fn new(secret: [u8; 32]) -> Self {
        let hash = Sha256::digest(secret);
        let id = [hash[0], hash[1], hash[2], hash[3]];
        let signing = Sha512::digest([&secret[..], b"signing"].concat()).into();
        Self { id, signing, cipher: XChaCha20Poly1305::new(&secret.into()) }
    }

    pub fn id(&self) -> String {
        hex::encode(self.id)
    }

    pub fn mac(&self, subject: &str) -> impl Mac {
        <Hmac<Sha256> as hmac::KeyInit>::new(&self.signing.into()).chain_update(subject)
    }

    pub fn seal(&self, row: &str, json: &[u8]) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_BYTES>()?;
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: json, aad: row.as_bytes() });
        let sealed = sealed.map_err(|_| Error::Unwritable(row.into()))?;
        Ok([&self.id[..], &nonce, &sealed].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, row: &str, sealed: &[u8]) -> Result<T> {
        let json = sealed
            .strip_prefix(&self.id)
            .and_then(<[u8]>::split_first_chunk::<NONCE_BYTES>)
            .and_then(|(nonce, msg)| {
                self.cipher.decrypt(nonce.into(), Payload { msg, aad: row.as_bytes() }).ok()
            })
            .ok_or_else(|| Error::Damaged(row.into()))?;
        serde_json::from_slice(&json).map_err(Error::unreadable(row))
    }
}

// These two are associated data, so their wording is part of the stored format.

pub(crate) fn document_row(id: &str) -> String {
    format!("document of {id}")
}

pub(crate) fn memory_row(id: &str) -> String {
    format!("memory of {id}")
}
