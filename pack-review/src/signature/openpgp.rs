//! Verifies OpenPGP signatures. The `pgp` crate does the cryptography; this file decides whether a
//! key may sign.

use std::time::{Duration, SystemTime};

use pgp::{
    composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey},
    crypto::hash::HashAlgorithm,
    packet::{PublicKey, Signature, SignatureType},
    types::{ExpirationDuration, KeyDetails, Tag, VerifyingKey},
};

use super::{MISMATCH, SignatureError};

/// A primary key or a subkey, with the validity that its self-signatures give it.
#[derive(Clone, Debug)]
pub(super) struct Key {
    material: Material,
    /// The fingerprint of the primary key, also for a subkey.
    pub fingerprint: String,
    validity: Validity,
}

#[derive(Clone, Debug)]
enum Material {
    Primary(PublicKey),
    Sub(pgp::packet::PublicSubkey),
}

#[derive(Clone, Copy, Debug)]
struct Validity {
    revoked: bool,
    expires: Option<SystemTime>,
    may_sign: bool,
}

/// Every key and subkey in one or more armoured blocks.
pub(super) fn parse(text: &str) -> Option<Vec<Key>> {
    let mut keys = Vec::new();
    for (start, _) in text.match_indices("-----BEGIN PGP") {
        for certificate in SignedPublicKey::from_string_many(&text[start..]).ok()?.0 {
            let certificate = certificate.ok()?;
            let primary = &certificate.primary_key;
            let fingerprint = hex::encode_upper(primary.fingerprint().as_bytes());
            let validity = primary_validity(&certificate)?;
            keys.push(Key {
                material: Material::Primary(primary.clone()),
                fingerprint: fingerprint.clone(),
                validity,
            });
            keys.extend(certificate.public_subkeys.iter().filter_map(|subkey| {
                let validity = subkey_validity(primary, validity, subkey)?;
                Some(Key {
                    material: Material::Sub(subkey.key.clone()),
                    fingerprint: fingerprint.clone(),
                    validity,
                })
            }));
        }
    }
    (!keys.is_empty()).then_some(keys)
}

fn primary_validity(certificate: &SignedPublicKey) -> Option<Validity> {
    let (key, details) = (&certificate.primary_key, &certificate.details);
    let on_users = details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.typ() != Some(SignatureType::CertRevocation)
                && signature.verify_certification(key, Tag::UserId, &user.id).is_ok()
        })
    });
    let direct =
        details.direct_signatures.iter().filter(|signature| signature.verify_key(key).is_ok());
    // Either kind of self-signature can carry the expiry and the flags.
    let current = Vec::from_iter([newest(on_users), newest(direct)].into_iter().flatten());
    (!current.is_empty()).then(|| Validity {
        revoked: details
            .revocation_signatures
            .iter()
            .any(|signature| signature.verify_key(key).is_ok()),
        expires: current.iter().filter_map(|signature| expiry(key, signature)).min(),
        may_sign: current.iter().any(|signature| signature.key_flags().sign()),
    })
}

fn subkey_validity(
    primary: &PublicKey,
    inherited: Validity,
    subkey: &SignedPublicSubKey,
) -> Option<Validity> {
    let of_type = |kind| {
        let signatures =
            subkey.signatures.iter().filter(move |signature| signature.typ() == Some(kind));
        signatures.filter(|signature| signature.verify_subkey_binding(primary, &subkey.key).is_ok())
    };
    let binding = newest(of_type(SignatureType::SubkeyBinding))?;
    // Without a back signature by the subkey, anyone could attach someone else's signing key to
    // their own primary key.
    let has_back_signature = binding
        .embedded_signature()
        .is_some_and(|back| back.verify_primary_key_binding(&subkey.key, primary).is_ok());
    Some(Validity {
        revoked: inherited.revoked || of_type(SignatureType::SubkeyRevocation).next().is_some(),
        expires: inherited.expires.into_iter().chain(expiry(&subkey.key, binding)).min(),
        may_sign: binding.key_flags().sign() && has_back_signature,
    })
}

fn newest<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures.max_by_key(|signature| signature.created().map(SystemTime::from))
}

fn expiry(key: &impl KeyDetails, binding: &Signature) -> Option<SystemTime> {
    end_of(key.created_at().into(), binding.key_expiration_time()?)
}

fn end_of(start: SystemTime, lifetime: ExpirationDuration) -> Option<SystemTime> {
    start.checked_add(Duration::from_secs(lifetime.as_secs()?.into()))
}

/// Returns the fingerprint of the signing key. Expiry is checked as of `now`, because the signer
/// chooses the time that a signature claims.
pub(super) fn verify(
    keys: &[Key],
    payload: &[u8],
    armoured: &[u8],
    now: SystemTime,
) -> Result<String, SignatureError> {
    let signature = DetachedSignature::from_armor_single(armoured)
        .map_err(|_| SignatureError::Unreadable)?
        .0
        .signature;
    if !matches!(signature.typ(), Some(SignatureType::Binary | SignatureType::Text)) {
        return Err(SignatureError::Invalid("is not a signature on data"));
    }
    if matches!(
        signature.hash_alg(),
        Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)
    ) {
        return Err(SignatureError::Invalid("uses a broken hash; sign with SHA-256 or better"));
    }
    let lifetime = signature.created().zip(signature.signature_expiration_time());
    if lifetime
        .and_then(|(start, lifetime)| end_of(start.into(), lifetime))
        .is_some_and(|end| end <= now)
    {
        return Err(SignatureError::Invalid("has expired"));
    }
    let mut signer = None;
    // A key may be registered twice, and then a revocation in either copy counts.
    for key in keys {
        let matches = match &key.material {
            Material::Primary(material) => signed_by(&signature, material, payload),
            Material::Sub(material) => signed_by(&signature, material, payload),
        };
        let why = match matches {
            None => continue,
            Some(false) => return Err(MISMATCH),
            Some(true) if key.validity.revoked => "has been revoked",
            Some(true) if key.validity.expires.is_some_and(|end| end <= now) => "has expired",
            Some(true) if !key.validity.may_sign => "is not marked for signing",
            Some(true) => {
                signer = Some(key.fingerprint.clone());
                continue;
            }
        };
        return Err(SignatureError::UnusableKey { fingerprint: key.fingerprint.clone(), why });
    }
    signer.ok_or_else(|| SignatureError::UnknownKey(issuer(&signature)))
}

/// Whether `key` made the signature on `payload`. `None` if the signature names another key.
fn signed_by(signature: &Signature, key: &impl VerifyingKey, payload: &[u8]) -> Option<bool> {
    let named = signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id());
    named.then(|| signature.verify(key, payload).is_ok())
}

fn issuer(signature: &Signature) -> String {
    let fingerprint =
        signature.issuer_fingerprint().first().map(|issuer| hex::encode_upper(issuer.as_bytes()));
    let id = || signature.issuer_key_id().first().map(hex::encode_upper);
    fingerprint.or_else(id).unwrap_or_else(|| "(not named)".to_owned())
}
