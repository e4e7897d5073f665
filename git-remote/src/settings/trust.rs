//! Which servers' certificates an HTTPS client accepts.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::certificate::Fields;
use crate::domain::token;

#[derive(Debug)]
pub(crate) enum Trust {
    /// These certificates and those that they sign, each for its own names and while it is valid.
    Authorities(Vec<CertificateDer<'static>>),
    /// Only the certificate with this digest, whatever its name.
    Pinned(String),
}

/// The certificates in a PEM file, which must have at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty()).with_context(|| {
        format!(
            "{} is not a list of certificates in PEM, each after a line -----BEGIN CERTIFICATE-----.",
            path.display()
        )
    })
}

impl Trust {
    /// The system's authorities, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, and `more`.
    pub fn system_and(more: Vec<CertificateDer<'static>>) -> Self {
        Self::Authorities([rustls_native_certs::load_native_certs().certs, more].concat())
    }

    pub fn client_config(self) -> Result<ClientConfig> {
        let provider = crypto::aws_lc_rs::default_provider();
        let verifier =
            Verifier { trust: self, algorithms: provider.signature_verification_algorithms };
        Ok(ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let trusted = match &self.trust {
            Trust::Authorities(trusted) => trusted,
            Trust::Pinned(pin) if token::digest(certificate) == *pin => {
                return Ok(ServerCertVerified::assertion());
            }
            Trust::Pinned(_) => return Err(CertificateError::ApplicationVerificationFailure.into()),
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // `openssl req -x509` marks its certificate as an authority, and names the host only in the
        // subject. git accepts both from a server, and rustls's own checks accept neither.
        if trusted.iter().any(|it| it == certificate) {
            let fields = Fields::read(certificate).ok_or(CertificateError::BadEncoding)?;
            check_validity(&fields, now)?;
            if fields.only_name.is_some_and(|own| own.eq_ignore_ascii_case(&name.to_str())) {
                return Ok(ServerCertVerified::assertion());
            }
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, algorithms)?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_validity(fields: &Fields, time: UnixTime) -> Result<(), CertificateError> {
    let Fields { not_before, not_after, .. } = *fields;
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before });
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after });
    }
    Ok(())
}
