//! Machines come and go under addresses that no certificate names, so only its issuer is checked.

use std::{io, sync::Arc};

use lowtide_model::Rule;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::CRYPTO;

/// Two that are equal may share connections.
pub(crate) struct Connector {
    name: Option<ServerName<'static>>,
    authorities: Vec<Vec<u8>>,
    tls: TlsConnector,
}

impl PartialEq for Connector {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.authorities) == (&other.name, &other.authorities)
    }
}

impl Connector {
    pub fn new(rule: &Rule) -> Self {
        let authorities = rule.front.machine_authorities.clone();
        let roots = (!authorities.is_empty()).then(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().map(|der| der[..].into()));
            roots
        });
        let config = ClientConfig::builder_with_provider(CRYPTO.clone())
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(IssuedBy(roots)))
            .with_no_client_auth();
        let name = rule.hosts.first().and_then(|host| host.clone().try_into().ok());
        Self { name, authorities, tls: Arc::new(config).into() }
    }

    pub async fn connect(
        &self,
        stream: TcpStream,
        protocol: &[u8],
    ) -> io::Result<TlsStream<TcpStream>> {
        let name = self.name.clone().unwrap_or(stream.peer_addr()?.ip().into());
        self.tls.with_alpn(vec![protocol.into()]).connect(name, stream).await
    }
}

/// With no authorities, any certificate passes.
#[derive(Debug)]
struct IssuedBy(Option<RootCertStore>);

impl ServerCertVerifier for IssuedBy {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.0 {
            let (leaf, known) = (leaf.try_into()?, CRYPTO.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, known)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &CRYPTO.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &CRYPTO.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}
