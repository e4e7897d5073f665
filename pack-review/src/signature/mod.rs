//! Checks the SSH and OpenPGP signatures that git puts on commits and pushes.

mod openpgp;
#[cfg(test)]
mod tests;

use ssh_key::{HashAlg, PublicKey, SshSig};

/// git signs everything in this SSH namespace, so a signature made for another purpose does not count.
const SSH_NAMESPACE: &str = "git";
const MAX_KEYS: usize = 100;
const MAX_KEY_SIZE: usize = 256 << 10;
const MAX_SIGNATURE_SIZE: usize = 16 << 10;

/// Why a key cannot be registered, or a signature is not accepted. The message never quotes key
/// material.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignatureError {
    #[error(
        "signing key {0} is a private key, which must stay with the signer; give its public key \
         (the `.pub` file, or the output of `gpg --armor --export`)"
    )]
    PrivateKey(usize),
    #[error(
        "signing key {0} is neither an SSH public key line (`ssh-ed25519 AAAA…`) nor an armoured OpenPGP public key \
         (`gpg --armor --export`)"
    )]
    UnreadableKey(usize),
    #[error("there can be at most {MAX_KEYS} signing keys, of at most 256 KiB each")]
    TooManyKeys,
    #[error("the signature is not a readable SSH or OpenPGP signature")]
    Unreadable,
    #[error(
        "the signature was made with the key {0}, which is not one of the mission's signing keys"
    )]
    UnknownKey(String),
    #[error("the signing key {fingerprint} {why}")]
    UnusableKey { fingerprint: String, why: &'static str },
    #[error("the signature {0}")]
    Invalid(&'static str),
}

const MISMATCH: SignatureError = SignatureError::Invalid("does not match what was signed");

/// The public keys whose signatures count.
#[derive(Clone, Debug, Default)]
pub struct Signers {
    ssh: Vec<PublicKey>,
    openpgp: Vec<openpgp::Key>,
}

impl Signers {
    /// Each text is an SSH public key line or an armoured OpenPGP public key.
    pub fn parse(keys: &[String]) -> Result<Self, SignatureError> {
        let mut signers = Self::default();
        for (number, text) in (1..).zip(keys) {
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.contains("PRIVATE KEY") || text.starts_with("PuTTY-User-Key-File") {
                return Err(SignatureError::PrivateKey(number));
            }
            if number > MAX_KEYS || text.len() > MAX_KEY_SIZE {
                return Err(SignatureError::TooManyKeys);
            }
            let read = match text.contains("-----BEGIN PGP") {
                true => openpgp::parse(text).map(|keys| signers.openpgp.extend(keys)),
                false => parse_ssh(text).map(|keys| signers.ssh.extend(keys)),
            };
            read.ok_or(SignatureError::UnreadableKey(number))?;
        }
        Ok(signers)
    }

    pub fn is_empty(&self) -> bool {
        self.ssh.is_empty() && self.openpgp.is_empty()
    }

    /// Whether one of the keys has this fingerprint, in the form that [`verify`](Self::verify) returns.
    pub fn contains(&self, fingerprint: &str) -> bool {
        self.ssh.iter().any(|key| key.fingerprint(HashAlg::Sha256).to_string() == fingerprint)
            || self.openpgp.iter().any(|key| key.fingerprint == fingerprint)
    }

    /// Returns the fingerprint of the key that signed `payload`; for an OpenPGP subkey, that of its primary key.
    pub fn verify(
        &self,
        payload: &[u8],
        armoured_signature: &[u8],
    ) -> Result<String, SignatureError> {
        let armoured = armoured_signature.trim_ascii();
        if armoured.len() > MAX_SIGNATURE_SIZE {
            return Err(SignatureError::Unreadable);
        }
        if !armoured.starts_with(b"-----BEGIN SSH SIGNATURE-----") {
            return openpgp::verify(&self.openpgp, payload, armoured, std::time::SystemTime::now());
        }
        let signature = SshSig::from_pem(armoured).map_err(|_| SignatureError::Unreadable)?;
        let fingerprint = signature.public_key().fingerprint(HashAlg::Sha256).to_string();
        let Some(key) = self.ssh.iter().find(|key| key.key_data() == signature.public_key()) else {
            return Err(SignatureError::UnknownKey(fingerprint));
        };
        match key.verify(SSH_NAMESPACE, payload, &signature) {
            Ok(()) => Ok(fingerprint),
            Err(ssh_key::Error::Namespace) => Err(SignatureError::Invalid("was not made for git")),
            Err(_) => Err(MISMATCH),
        }
    }
}

/// Parses one SSH public key from each line that is not blank or a comment.
fn parse_ssh(text: &str) -> Option<Vec<PublicKey>> {
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let key = |line: &str| {
        PublicKey::from_openssh(&Vec::from_iter(line.split_whitespace().take(2)).join(" ")).ok()
    };
    lines.map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
}
