//! TLS on the listener, and how commands on the same machine trust it.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use secrecy::ExposeSecret;
use tokio_rustls::rustls::{
    ServerConfig,
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use url::Url;

use crate::{
    domain::token,
    settings::{self, DataDir, Values},
};

/// In the data folder: the digest of the certificate that its gateway presents.
const PIN_FILE: &str = "gateway-certificate";

pub(super) struct Tls {
    config: ServerConfig,
    pin: String,
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::aws_lc_rs::default_provider())
}

impl Tls {
    pub fn read(values: &Values) -> Result<Option<Self>> {
        let (path, key) = match (
            values.optional::<PathBuf>(&settings::TLS_CERT_FILE)?,
            values.secret(&settings::TLS_KEY)?,
        ) {
            (Some(path), Some(key)) => (path, key),
            (None, None) => return Ok(None),
            _ => bail!("TLS needs both VAUBAAN_TLS_CERT_FILE and VAUBAAN_TLS_KEY_FILE."),
        };
        let pem = settings::read_text(&path).context("VAUBAAN_TLS_CERT_FILE")?;
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let chain = chain.unwrap_or_default();
        ensure!(
            !chain.is_empty(),
            "VAUBAAN_TLS_CERT_FILE: {} is not a list of certificates in PEM.",
            path.display()
        );
        // The parser's own error can quote the key.
        let key = PrivateKeyDer::from_pem_slice(key.expose_secret().as_bytes())
            .ok()
            .context("VAUBAAN_TLS_KEY_FILE must hold a private key in PEM, with no passphrase.")?;
        let pin = token::digest(&chain[0]);
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("VAUBAAN_TLS_KEY_FILE must be the key of the first certificate in VAUBAAN_TLS_CERT_FILE")?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Some(Self { config, pin }))
    }

    /// Tells local commands which certificate to expect.
    pub fn publish(self, data_dir: &DataDir) -> Result<Arc<ServerConfig>> {
        data_dir.write(PIN_FILE, &self.pin)?;
        Ok(Arc::new(self.config))
    }
}

/// If `url` is the local data folder's gateway and speaks TLS, the digest of its certificate.
///
/// That certificate bears the public name, not the listener's address, so the usual checks cannot pass.
pub(crate) fn local_pin(values: &Values, url: &Url) -> Result<Option<String>> {
    let Ok(data_dir) = settings::data_dir(values) else { return Ok(None) };
    if url.scheme() != "https"
        || !data_dir.gateway_url()?.is_some_and(|local| local.parse().as_ref() == Ok(url))
    {
        return Ok(None);
    }
    data_dir.read(PIN_FILE)
}
