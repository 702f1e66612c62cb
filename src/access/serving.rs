//! The certificate that the hub presents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

use super::local;

/// A certificate and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct CertificateSource {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If set, the files are a CA, with which the hub signs its own certificate for these host names and addresses.
    pub issue_for: Option<Vec<String>>,
}

impl CertificateSource {
    /// The CA under the data directory, made on first use.
    pub fn own_authority(data_dir: &Path, names: Vec<String>) -> anyhow::Result<Self> {
        let (certificate, key) = (data_dir.join(local::CA_FILE), data_dir.join(local::CA_KEY_FILE));
        if local::read(&certificate)?.is_none() || local::read(&key)?.is_none() {
            let (certificate_pem, key_pem) = new_authority()?;
            local::write(&key, &key_pem)?;
            local::write(&certificate, &certificate_pem)?;
        }
        Ok(Self { certificate, key, issue_for: Some(names) })
    }

    fn read(&self) -> anyhow::Result<Material> {
        let read = |file: &Path| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        Ok(Material { certificate: read(&self.certificate)?, key: read(&self.key)?, day: today() })
    }

    fn certify(&self, material: &Material) -> anyhow::Result<CertifiedKey> {
        let certify = || {
            let provider = super::crypto_provider();
            let chain: Vec<_> = CertificateDer::pem_slice_iter(&material.certificate).try_collect()?;
            anyhow::ensure!(!chain.is_empty(), "there is no PEM certificate");
            let key = PrivateKeyDer::from_pem_slice(&material.key).context("there is no PEM private key")?;
            // For a CA too, this checks that the key is the certificate's.
            let given = CertifiedKey::from_der(chain, key.clone_key(), &provider)?;
            let Some(names) = &self.issue_for else { return Ok(given) };

            let signer = KeyPair::try_from(&key).context("a CA's key must be in PKCS #8 (`openssl pkey` converts)")?;
            let issuer = Issuer::from_ca_cert_der(&given.cert[0], signer)?;
            let mut params = parameters("placement-hub", names.clone(), 90)?;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            let key = new_key()?;
            let chain = vec![params.signed_by(&key, &issuer)?.into(), given.cert[0].clone()];
            Ok(CertifiedKey::from_der(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()), &provider)?)
        };
        certify()
            .with_context(|| format!("cannot serve with {} and {}", self.certificate.display(), self.key.display()))
    }
}

/// What a certificate was made from. The day is part of it so that an issued one is renewed long before it expires.
#[derive(PartialEq)]
struct Material {
    certificate: Vec<u8>,
    key: Vec<u8>,
    day: Date,
}

/// Gives each handshake the latest good certificate.
pub struct ServingCertificate {
    source: CertificateSource,
    material: Mutex<Material>,
    current: ArcSwap<CertifiedKey>,
}

impl ServingCertificate {
    pub fn load(source: CertificateSource) -> anyhow::Result<Arc<Self>> {
        let material = source.read()?;
        let current = ArcSwap::from_pointee(source.certify(&material)?);
        Ok(Arc::new(Self { source, material: Mutex::new(material), current }))
    }

    /// Reads the files again. If they are broken, or only one has been replaced so far, nothing changes.
    pub fn reload(&self) -> anyhow::Result<()> {
        let material = self.source.read()?;
        let mut known = self.material.lock();
        if *known != material {
            self.current.store(self.source.certify(&material)?.into());
            *known = material;
            tracing::info!("loaded a new serving certificate");
        }
        Ok(())
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

impl std::fmt::Debug for ServingCertificate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(f)
    }
}

/// The certificate and the key, in PEM, of a new CA that lasts twenty years.
pub fn new_authority() -> anyhow::Result<(String, String)> {
    let mut params = parameters("placement-hub CA", Vec::new(), 20 * 365)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let key = new_key()?;
    Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
}

/// P-256, as Kubernetes uses. The default, P-384, costs every handshake many times as much.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn parameters(common_name: &str, names: Vec<String>, days: i32) -> anyhow::Result<CertificateParams> {
    let midnight = |day: Date| rcgen::date_time_ymd(day.year().into(), day.month() as u8, day.day() as u8);
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    // From yesterday, for clients whose clocks are slow.
    params.not_before = midnight(today() - 1.day());
    params.not_after = midnight(today() + days.days());
    Ok(params)
}

fn today() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}
