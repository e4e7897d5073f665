//! Which servers' certificates an HTTPS client accepts.

mod certificate;

use std::{any::Any, sync::Arc};

use sha2::{Digest, Sha256};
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

use self::certificate::Fields;
use crate::Error;

/// The servers' certificates that a client accepts. The rules are git's.
#[derive(Clone, Debug)]
pub struct Trust(Trusted);

#[derive(Clone, Debug)]
enum Trusted {
    /// These certificates and those that they sign, each for its own names and while it is valid.
    Authorities(Vec<CertificateDer<'static>>),
    /// Only the certificate with this digest, whatever its name.
    Pinned(String),
}

impl Trust {
    /// The system's authorities, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, and any extra roots.
    pub fn system_and(extra_roots_pem: Option<&[u8]>) -> Result<Self, Error> {
        let system = Self(Trusted::Authorities(rustls_native_certs::load_native_certs().certs));
        let Some(pem) = extra_roots_pem else { return Ok(system) };
        system.and(pem).ok_or_else(|| {
            Error::Refused(
                "The extra trust roots hold no readable certificate. Set VAUBAAN_EXTRA_ROOTS to a \
                 PEM file of BEGIN CERTIFICATE blocks."
                    .into(),
            )
        })
    }

    /// Only the certificate whose DER form has this SHA-256 digest, in lower-case hex.
    pub fn pinned(digest: String) -> Self {
        Self(Trusted::Pinned(digest))
    }

    /// This trust and the certificates in `pem`, which a pin ignores. `None` if `pem` has none, or a broken one.
    pub fn and(&self, pem: &[u8]) -> Option<Self> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let more: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let more = more.ok().filter(|all| !all.is_empty())?;
        let mut trust = self.clone();
        if let Trusted::Authorities(all) = &mut trust.0 {
            all.extend(more);
        }
        Some(trust)
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(&self.0, Trusted::Authorities(all) if all.is_empty())
    }

    /// The argument for reqwest's `tls_backend_preconfigured`.
    pub fn tls_backend(&self) -> Result<impl Any + use<>, Error> {
        let provider = crypto::aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trusted: self.0.clone(), algorithms };
        Ok(ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Refused(format!("TLS could not be set up: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    trusted: Trusted,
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
        let trusted = match &self.trusted {
            Trusted::Authorities(trusted) => trusted,
            Trusted::Pinned(pin) if hex::encode(Sha256::digest(certificate)) == *pin => {
                return Ok(ServerCertVerified::assertion());
            }
            Trusted::Pinned(_) => {
                return Err(CertificateError::ApplicationVerificationFailure.into());
            }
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
