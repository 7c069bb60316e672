//! A certificate and its key, as one PEM text.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use lowtide_model::Certificate;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use yasna::{ASN1Result, BERReader, BERReaderSeq, tags::TAG_UTCTIME};

pub struct Issued {
    pub certificate: Certificate,
    /// Two thirds into its life.
    due: SystemTime,
}

impl Issued {
    pub fn parse(pem: &str) -> Result<Self> {
        let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| Ok(der?.to_vec()));
        let chain = chain.collect::<Result<Vec<_>>>()?;
        let private_key = PrivateKeyDer::from_pem_slice(pem.as_bytes())?.secret_der().to_vec();
        let leaf = chain.first().and_then(|leaf| validity(leaf).ok());
        let (from, until) = leaf.context("the certificate cannot be read")?;
        let due = from + until.duration_since(from)? * 2 / 3;
        Ok(Self { certificate: Certificate { chain, private_key }, due })
    }

    /// Nothing once it is time to renew.
    pub fn due_in(&self) -> Option<Duration> {
        self.due.duration_since(SystemTime::now()).ok()
    }
}

/// It follows the version, the serial number, the algorithm and the issuer.
fn validity(der: &[u8]) -> ASN1Result<(SystemTime, SystemTime)> {
    let fields = |der: &[u8]| {
        yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der()))
    };
    let nth = |der: &[u8], index| Ok(fields(der)?.into_iter().nth(index).unwrap_or_default());
    let times = |both: &mut BERReaderSeq| Ok((time(both.next())?, time(both.next())?));
    yasna::parse_der(&nth(&nth(der, 0)?, 4)?, |reader| reader.read_sequence(times))
}

fn time(reader: BERReader) -> ASN1Result<SystemTime> {
    Ok(match reader.lookahead_tag()? {
        TAG_UTCTIME => (*reader.read_utctime()?.datetime()).into(),
        _ => (*reader.read_generalized_time()?.datetime()).into(),
    })
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair, date_time_ymd};

    use super::*;

    #[test]
    fn renewal_is_due_after_two_thirds_in_either_form_of_date() {
        for year in [2020, 2090] {
            let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
            (params.not_before, params.not_after) =
                (date_time_ymd(year, 1, 1), date_time_ymd(year, 1, 31));
            let pem = params.self_signed(&key).unwrap().pem() + &key.serialize_pem();
            let issued = Issued::parse(&pem).unwrap();
            assert_eq!(issued.due, SystemTime::from(date_time_ymd(year, 1, 21)));
            assert_eq!(issued.due_in().is_some(), year == 2090);
            assert!(Issued::parse(&pem[..300]).is_err());
        }
    }
}
