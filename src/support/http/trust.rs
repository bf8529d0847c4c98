//! Which TLS certificates are trusted, and why one was refused.

use std::error::Error;
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::record::{Fault, Result};
use crate::support::files::{self, MEGABYTE};

pub(super) const VARIABLE: &str = "NODE_EXTRA_CA_CERTS";
const MAX_BUNDLE_BYTES: u64 = 16 * MEGABYTE;
/// rustls passes these errors of webpki on only by name.
const AUTHORITY_AS_SERVER: &str = "CaUsedAsEndEntity";
const OLD_VERSION: &str = "UnsupportedCertVersion";

/// What the file in `VARIABLE` adds to the system's certificates.
pub(super) struct ExtraRoots {
    certificates: Vec<CertificateDer<'static>>,
    /// What to do about a certificate that nothing vouches for.
    advice: String,
}

impl ExtraRoots {
    /// Like Node, this goes on without a file that cannot be read: the system's certificates may do.
    pub fn read(file: Option<&Path>) -> Self {
        let without = |advice| Self { certificates: Vec::new(), advice };
        let Some(file) = file else {
            return without(format!("If you trust its issuer, name that certificate's PEM file in {VARIABLE}."));
        };
        let shown = file.display();
        if !file.is_file() {
            return without(format!("{shown}, the file in {VARIABLE}, does not exist."));
        }
        let certificates = certificates_in(files::read_text(file, MAX_BUNDLE_BYTES).unwrap_or_default().as_bytes());
        if certificates.is_empty() {
            return without(format!(
                "{shown}, the file in {VARIABLE}, gives no certificate in PEM form. Check that it can be read, and \
                 convert a DER file with `openssl x509 -inform der`."
            ));
        }
        Self { certificates, advice: format!("If you trust its issuer, add that to {shown}, the file in {VARIABLE}.") }
    }

    pub fn tls_config(&self, node: &Path) -> Result<ClientConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Fault::system(format!("Cannot set up HTTPS: {error}.")))?;
        let extra = self.certificates.iter().cloned();
        let system = match Verifier::new(provider.clone()) {
            Ok(system) if self.certificates.is_empty() => Ok(system),
            Ok(_) => Verifier::new_with_extra_roots(extra, provider),
            // Slim container images have no certificate store, but Node carries its own.
            Err(_) => Verifier::new_with_extra_roots(extra.chain(node_roots(node)), provider),
        };
        let system = system.map_err(|error| {
            Fault::suite(format!("Cannot set up HTTPS: {error}. Name a certificate bundle in {VARIABLE}."))
        })?;
        let verifier = Arc::new(WithSelfSigned { system, listed: self.certificates.clone() });
        let mut config = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }

    /// The cause and the way out, if `error` is the refusal of a certificate.
    pub fn explain(&self, error: &(dyn Error + 'static), host: &str) -> Option<String> {
        let host = host.trim_matches(['[', ']']);
        let kind = if host.parse::<std::net::IpAddr>().is_ok() { "IP" } else { "DNS" };
        let remake = format!("with `openssl req … -addext subjectAltName={kind}:{host}`.");
        Some(match certificate_error(error)? {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                format!(
                    "its certificate does not name {host} in subjectAltName. Check the URL, or make it again {remake}"
                )
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "its certificate has expired. Renew it, or set this machine's clock.".into()
            }
            CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
                "its certificate is not valid yet. Set this machine's clock.".into()
            }
            other if is_named(other, OLD_VERSION) => {
                format!("its certificate has no subjectAltName. Make it again {remake}")
            }
            other if *other == CertificateError::UnknownIssuer || is_named(other, AUTHORITY_AS_SERVER) => {
                format!("its certificate is self-signed, or from an issuer that is not trusted. {}", self.advice)
            }
            other => format!("its certificate was refused ({other}). {}", self.advice),
        })
    }
}

/// One that cannot be read leaves the others in use.
fn certificates_in(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let is_readable = |certificate: &CertificateDer| RootCertStore::empty().add(certificate.clone()).is_ok();
    CertificateDer::pem_slice_iter(pem).flatten().filter(is_readable).collect()
}

fn node_roots(node: &Path) -> Vec<CertificateDer<'static>> {
    let printed = Command::new(node).args(["-p", "require('tls').rootCertificates.join('\\n')"]).output();
    printed.map(|printed| certificates_in(&printed.stdout)).unwrap_or_default()
}

fn certificate_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a CertificateError> {
    if let Some(rustls::Error::InvalidCertificate(found)) = error.downcast_ref() {
        return Some(found);
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(io_error) => certificate_error(io_error.get_ref()?),
        None => certificate_error(error.source()?),
    }
}

fn is_named(error: &CertificateError, name: &str) -> bool {
    matches!(error, CertificateError::Other(other) if format!("{other:?}").contains(name))
}

/// `openssl req -x509` marks its certificate as an authority's, which webpki refuses for a server. Node trusts one
/// that is itself in `VARIABLE`.
#[derive(Debug)]
struct WithSelfSigned {
    system: Verifier,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for WithSelfSigned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.system.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki has checked the dates by then.
            Err(rustls::Error::InvalidCertificate(error))
                if is_named(&error, AUTHORITY_AS_SERVER) && self.listed.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.system.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.system.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}
