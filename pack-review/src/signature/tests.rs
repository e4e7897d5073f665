//! The fixtures are signatures on `PAYLOAD`, made with `ssh-keygen -Y sign` and `gpg --armor --detach-sign`.
//! The keys were expired, revoked or stripped of their signing flag afterwards, and their private halves discarded.

use super::*;

const PAYLOAD: &[u8] = b"tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n\nA signed message\n";
const GOOD: [&str; 6] =
    ["ssh-ed25519", "ssh-ecdsa", "ssh-rsa", "pgp-primary", "pgp-rsa", "pgp-subkey"];

fn fixture(name: &str, extension: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/src/signature/fixtures/{name}.{extension}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn verify(key: &str, signature: &str, payload: &[u8]) -> Result<String, SignatureError> {
    Signers::parse(&[fixture(key, "pub")])
        .unwrap()
        .verify(payload, fixture(signature, "sig").as_bytes())
}

#[test]
fn a_signature_counts_only_for_its_key_and_payload() {
    for name in GOOD {
        assert!(verify(name, name, PAYLOAD).is_ok(), "{name}");
        assert_eq!(verify(name, name, b"other"), Err(MISMATCH), "{name}");
        for other in GOOD.into_iter().filter(|&other| other != name) {
            assert!(
                matches!(verify(other, name, PAYLOAD), Err(SignatureError::UnknownKey(_))),
                "{name}, {other}"
            );
        }
    }
}

#[test]
fn fingerprints_are_those_that_ssh_keygen_and_gpg_print() {
    let fingerprint = |name| verify(name, name, PAYLOAD).unwrap();
    assert_eq!(fingerprint("ssh-ed25519"), "SHA256:M55mZrxnzmHGH61lK0PM/BWx5fa1p0SY0pTrQsdCSK4");
    assert_eq!(fingerprint("pgp-subkey"), "AF7C491435A1760F65B9E6A5DB08428213DE82D6");
}

#[test]
fn a_sound_signature_can_still_be_refused() {
    let cases = [
        ("ssh-ed25519", "ssh-other-namespace", "was not made for git"),
        ("pgp-rsa", "pgp-sha1", "broken hash"),
        ("pgp-expired", "pgp-expired", "has expired"),
        ("pgp-revoked", "pgp-revoked", "has been revoked"),
        ("pgp-subkey-expired", "pgp-subkey-expired", "has expired"),
        ("pgp-subkey-revoked", "pgp-subkey-revoked", "has been revoked"),
        ("pgp-no-signing", "pgp-no-signing", "is not marked for signing"),
    ];
    for (key, signature, words) in cases {
        let error = verify(key, signature, PAYLOAD).unwrap_err().to_string();
        assert!(error.contains(words), "{signature}: {error}");
    }
}

#[test]
fn keys_may_be_joined_and_saved_on_windows() {
    for names in GOOD.chunks(3) {
        let text: String =
            names.iter().map(|name| fixture(name, "pub").replace('\n', "\r\n")).collect();
        let signers = Signers::parse(&[format!("\u{feff} {text}")]).unwrap();
        for name in names {
            assert!(signers.verify(PAYLOAD, fixture(name, "sig").as_bytes()).is_ok(), "{name}");
        }
    }
}

#[test]
fn what_is_not_a_public_key_is_refused() {
    let parse =
        |text: &str| Signers::parse(&[fixture("ssh-rsa", "pub"), text.to_owned()]).unwrap_err();
    assert_eq!(parse("-----BEGIN OPENSSH PRIVATE KEY-----"), SignatureError::PrivateKey(2));
    assert_eq!(parse("-----BEGIN PGP PRIVATE KEY BLOCK-----"), SignatureError::PrivateKey(2));
    for text in ["", "id.pub", &fixture("pgp-rsa", "sig"), &fixture("pgp-rsa", "pub")[..300]] {
        assert_eq!(parse(text), SignatureError::UnreadableKey(2), "{text}");
    }
}

#[test]
fn a_damaged_signature_never_counts_for_another_payload() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["ssh-ed25519", "pgp-primary"] {
        let signers = Signers::parse(&[fixture(name, "pub")]).unwrap();
        for _ in 0..50 {
            let mut signature = fixture(name, "sig").into_bytes();
            let at = random.usize(..signature.len());
            signature[at] = random.alphanumeric() as u8;
            assert!(signers.verify(b"other", &signature).is_err());
            assert!(signers.verify(PAYLOAD, &signature[..at / 2]).is_err());
        }
    }
}
