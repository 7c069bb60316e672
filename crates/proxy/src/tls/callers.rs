//! Each handshake gets the present certificate of the rule that it names.

use std::{fmt, sync::Arc};

use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use super::{ACME, CRYPTO, HTTP_1, HTTP_2, Keyring};
use crate::routes::Routes;

pub(crate) fn acceptor(routes: Arc<Routes>, proofs: Keyring) -> TlsAcceptor {
    let mut config = ServerConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(ByName { routes, proofs }));
    config.alpn_protocols = vec![HTTP_2.into(), HTTP_1.into(), ACME.into()];
    Arc::new(config).into()
}

struct ByName {
    routes: Arc<Routes>,
    proofs: Keyring,
}

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let host = hello.server_name().unwrap_or_default();
        if hello.alpn().is_some_and(|offered| offered.eq([ACME])) {
            self.proofs.get(host)
        } else {
            self.routes.certificate(host)
        }
    }
}

impl fmt::Debug for ByName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ByName")
    }
}
