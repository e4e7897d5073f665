//! Signed pushes. GitHub has none, so the gateway issues the nonce and verifies the certificate.

use aws_lc_rs::hmac;
use pack_review::Signers;

use super::{GitClient, commands::RawCertificate};
use crate::domain::{
    Time,
    push::{Cause, Certificate, Refusal},
    time::HOUR,
    token,
};

/// A nonce is `EXPIRY-RANDOM-MAC`, good at any replica for one key and one repository.
pub(crate) struct Nonces(hmac::Key);

impl Nonces {
    pub fn new(secret: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
    }

    fn subject(client: &GitClient, stem: &str) -> String {
        format!("{stem} {} {}", client.agent.key.id, client.repository)
    }

    pub(super) fn issue(&self, client: &GitClient) -> String {
        let stem = format!("{}-{}", (client.agent.as_of + HOUR).millis(), token::random_text(16));
        format!(
            "{stem}-{}",
            hex::encode(hmac::sign(&self.0, Self::subject(client, &stem).as_bytes()))
        )
    }

    /// The part of a good nonce that marks it as used, and when it expires.
    fn check(&self, client: &GitClient, nonce: &str) -> Option<(String, Time)> {
        let (stem, mac) = nonce.rsplit_once('-')?;
        hmac::verify(&self.0, Self::subject(client, stem).as_bytes(), &hex::decode(mac).ok()?)
            .ok()?;
        let expires_at = Time::from_millis(stem.split_once('-')?.0.parse().ok()?);
        (client.agent.as_of < expires_at).then(|| (stem.to_owned(), expires_at))
    }

    pub(super) fn verify(
        &self,
        client: &GitClient,
        raw: &RawCertificate,
        options: &[String],
    ) -> Result<(Certificate, String, Time), Refusal> {
        let bad = |why: &str| Cause::Invalid.because(format!("The push certificate {why}"));
        let (nonce, expires_at) = self
            .check(client, &raw.nonce)
            .ok_or_else(|| bad("has a nonce that is old, or not for this key and repository. Run git push --signed again."))?;
        if raw.options != options {
            return Err(bad(
                "lists other push options than were sent. Run git push --signed again.",
            ));
        }
        let mission = &client.agent.mission;
        let verified = Signers::parse(&mission.signing_keys)
            .and_then(|keys| keys.verify(&raw.payload, &raw.signature));
        let signer = verified.map_err(|why| {
            let register = format!(
                "Ask an admin to register your public key as a signing key of mission {}.",
                mission.name
            );
            bad(&format!("cannot be verified. {why}")).with(vec![register])
        })?;
        let text =
            String::from_utf8_lossy(&[&raw.payload[..], &raw.signature].concat()).into_owned();
        Ok((Certificate { signer, text }, nonce, expires_at))
    }
}
