//! Each handshake gets the present certificate of the rule that it names.

use std::{fmt, sync::Arc};

use lowtide_model::Certificate;
use rustls::{
    ServerConfig,
    pki_types::PrivateKeyDer,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use super::{CRYPTO, HTTP_1, HTTP_2};
use crate::routes::Routes;

pub(crate) fn acceptor(routes: Arc<Routes>) -> TlsAcceptor {
    let mut config = ServerConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(ByName(routes)));
    config.alpn_protocols = vec![HTTP_2.into(), HTTP_1.into()];
    Arc::new(config).into()
}

pub(crate) fn certified_key(certificate: &Certificate) -> Option<Arc<CertifiedKey>> {
    let chain = certificate.chain.iter().cloned().map(Into::into).collect();
    let key = PrivateKeyDer::try_from(certificate.private_key.clone()).ok()?;
    CertifiedKey::from_der(chain, key, &CRYPTO).ok().map(Arc::new)
}

struct ByName(Arc<Routes>);

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.certificate(hello.server_name().unwrap_or_default())
    }
}

impl fmt::Debug for ByName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ByName")
    }
}
