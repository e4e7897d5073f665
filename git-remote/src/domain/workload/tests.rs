use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::{Value, json};

use super::*;
use crate::domain::{Result, Time};

const NOW: i64 = 1_800_000_000;
const GITHUB: &str = "https://token.actions.githubusercontent.com";

fn new_key() -> (EncodingKey, KeySet) {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
    let public = Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap();
    (key, KeySet { keys: vec![json!({ "kty": "of-the-future" }), json!(public)] })
}

/// Claims that `verify` accepts, with `changes` laid over them. A null removes one.
fn claims(changes: Value) -> Value {
    let mut claims =
        json!({ "iss": "https://id", "aud": "https://gateway", "exp": NOW + 1, "sub": "ours" });
    let all = claims.as_object_mut().unwrap();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    claims
}

fn sign(key: &EncodingKey, changes: Value) -> String {
    jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims(changes), key).unwrap()
}

fn trust(issuer: &str, claims: &str) -> Result<Trust> {
    TrustFile::parse(&format!("issuer = {issuer:?}\n[claims]\n{claims}"))?.with_keys(None).checked()
}

fn verify(expected: &str, token: &str, keys: &KeySet) -> Result<Workload> {
    let jwt = Jwt::read(token, Time::from_millis(NOW * 1000))?;
    trust("https://id/", expected).unwrap().verify("t", jwt, keys, "https://gateway")
}

#[test]
fn each_bad_token_is_refused_with_its_cause_and_nothing_that_the_trust_expects() {
    let ((key, keys), (other_key, _)) = (new_key(), new_key());
    let part = |json: Value| URL_SAFE_NO_PAD.encode(json.to_string());
    let headed = |header, end| format!("{}.{}.{end}", part(header), part(claims(json!({}))));
    let shared = EncodingKey::from_secret(b"secret").unwrap();
    let hs256 = jsonwebtoken::encode(&Header::default(), &claims(json!({})), &shared).unwrap();
    for (token, cause) in [
        ("a.b".to_owned(), "not a JWT"),
        (sign(&key, json!({ "x": "x".repeat(20_000) })), "not a JWT of up to"),
        (headed(json!({ "alg": "nOne" }), "AA"), "unsigned"),
        (headed(json!({ "alg": "ES256" }), ""), "unsigned"),
        (headed(json!({ "alg": "ES256", "crit": ["b64"] }), "AA"), "extension"),
        (headed(json!({ "alg": "RS256" }), "!"), "no template t that trusts"),
        (hs256, "\"HS256\", which is not accepted"),
        (sign(&other_key, json!({})), "no template t that trusts"),
        (sign(&key, json!({ "iss": "https://other" })), "no template t that trusts"),
        (sign(&key, json!({ "exp": NOW })), "expired at"),
        (sign(&key, json!({ "exp": -1e300 })), "expired at"),
        (sign(&key, json!({ "exp": null })), "no expiry"),
        (sign(&key, json!({ "nbf": "soon" })), "not a number"),
        (sign(&key, json!({ "nbf": NOW + 61 })), "not valid yet"),
        (sign(&key, json!({ "aud": ["a", "b"] })), "another audience, \"a, b\""),
        (sign(&key, json!({ "aud": null })), "another audience"),
        (sign(&key, json!({ "sub": "*" })), "claim sub is \"*\""),
        (sign(&key, json!({ "sub": null })), "claim sub is missing"),
    ] {
        let why = verify("sub = 'ours'", &token, &keys).err().unwrap().message;
        assert!(why.contains(cause) && why.contains(". "), "{cause}: {why}");
        assert!(!why.contains("ours") && !why.contains("https://gateway"), "{why}");
    }
    let fine = sign(&key, json!({ "nbf": NOW + 60, "aud": ["a", "https://gateway/"] }));
    assert!(verify("sub = 'ours'", &fine, &keys).is_ok());
}

#[test]
fn a_glob_matches_the_whole_value_of_a_claim_however_it_is_nested() {
    let (key, keys) = new_key();
    let nested = json!({ "kubernetes.io": { "namespace": "a" } });
    let twice = json!({ "kubernetes.io": { "namespace": "a" }, "kubernetes.io.namespace": "a" });
    for (expected, given, is_match) in [
        ("x = 'repo:acme/*'", json!({ "x": "repo:acme/app:ref:refs/heads/main" }), true),
        ("x = 'acme/*'", json!({ "x": "not-acme/app" }), false),
        ("x = 'a?'", json!({ "x": "ab\n" }), false),
        ("x = 'a.c*'", json!({ "x": "abc" }), false),
        (r"x = 'a\*'", json!({ "x": r"a\b" }), true),
        ("x = '*[bot]'", json!({ "x": "dependabot[bot]" }), true),
        ("x = 'acme'", json!({ "x": "Acme" }), false),
        ("x = 12", json!({ "x": "12" }), true),
        ("x = 'true'", json!({ "x": true }), true),
        ("x = ['a', 'b']", json!({ "x": ["c", "b"] }), true),
        ("x = 'a'\ny = 'b'", json!({ "x": "a", "y": "c" }), false),
        ("'kubernetes.io'.namespace = 'a'", nested.clone(), true),
        ("kubernetes.io.namespace = 'a'", nested.clone(), true),
        ("'kubernetes.io.namespace' = 'a'", nested, true),
        ("'kubernetes.io.namespace' = 'a'", twice, false),
    ] {
        assert_eq!(verify(expected, &sign(&key, given), &keys).is_ok(), is_match, "{expected}");
    }
}

#[test]
fn a_token_is_known_by_its_content_and_not_by_its_signature() {
    let (key, keys) = new_key();
    let digest = |token: &str| verify("sub = 'ours'", token, &keys).unwrap().token_digest;
    let [first, again] = [(); 2].map(|()| sign(&key, json!({})));
    assert!(first != again && digest(&first) == digest(&again));
    assert_ne!(digest(&first), digest(&sign(&key, json!({ "iat": 1 }))));
    let with_id = |id, at| digest(&sign(&key, json!({ "jti": id, "iat": at })));
    assert!(with_id("a", 1) == with_id("a", 2) && with_id("a", 1) != with_id("b", 1));
}

#[test]
fn a_trust_that_cannot_work_or_that_anyone_matches_is_refused() {
    for (issuer, claims, cause) in [
        ("https://id", "", "every workload"),
        ("https://id", "sub = '*:*'\naud = 'x'", "every workload"),
        ("https://id", "sub = ['a', '*']", "every workload"),
        ("https://id", "sub = 'a'\naudience = 'b'", "above [claims]"),
        ("https://id", "sub = []", "needs a glob"),
        ("https://id", "sub = ''", "visible characters"),
        ("https://id", "a.b = 'x'\n'a.b' = 'y'", "given twice"),
        ("https://id", "sub = ours", "Line 3"),
        ("http://id", "sub = 'a'", "cannot be discovered"),
        ("https://user:word@id", "sub = 'a'", "cannot be discovered"),
        (GITHUB, "ref = 'refs/heads/main'", "Anyone can get"),
        (GITHUB, "repository = 'acme*/app'", "Anyone can get"),
        (GITHUB, "sub = 'repo:*'", "Anyone can get"),
        (GITHUB, "repository_owner = ['acme', 'acme-*']", "Anyone can get"),
    ] {
        let why = trust(issuer, claims).unwrap_err().message;
        assert!(why.contains(cause), "{claims}: {why}");
    }
    let warns = |claims| trust(GITHUB, claims).unwrap().warning().is_some();
    let called = "job_workflow_ref = 'acme/agents/*'";
    let both = "repository_owner_id = 1\njob_workflow_ref = 'acme/agents/*@refs/heads/main'";
    let on_main = "sub = 'repo:acme/*:ref:refs/heads/main'";
    assert_eq!([both, on_main, "repository_id = 1\nenvironment = 'agents'"].map(warns), [false; 3]);
    let any_ref = "repository_id = 1\nref = 'refs/heads/*'";
    assert_eq!(
        ["sub = 'repo:acme/*'", "repository_owner_id = 1", any_ref, called].map(warns),
        [true; 4]
    );
}

#[test]
fn the_names_of_a_tokens_claims_stay_small_however_it_nests_them() {
    let children = serde_json::Map::from_iter((0..800).map(|n| (n.to_string(), json!(1))));
    let payload = json!({ "a": { "k".repeat(5000): children } });
    let names = claims::flatten(payload.as_object().unwrap());
    assert!(names.iter().map(|(name, _)| name.len()).sum::<usize>() < 6000);
}

#[test]
fn a_trust_survives_being_shown_and_saved_with_other_line_ends() {
    let first = trust("https://id", "'kubernetes.io'.pod.name = ['a', 'b']\nx = 1").unwrap();
    let saved = format!("\u{feff}{}", first.to_toml().replace('\n', "\r\n"));
    assert_eq!(TrustFile::parse(&saved).unwrap().with_keys(None), first);
}

#[test]
fn only_public_keys_are_stored_and_only_safe_addresses_are_fetched() {
    let base = trust("https://id", "sub = 'a'").unwrap();
    let with =
        |keys| Trust { issuer: "kubernetes".into(), jwks: Some(keys), ..base.clone() }.checked();
    assert!(with(new_key().1).is_ok());
    for (key, cause) in [(json!({ "kty": "oct", "k": "AA" }), "private"), (json!({}), "no RSA")] {
        assert!(with(KeySet { keys: vec![key] }).unwrap_err().message.contains(cause));
    }
    let local = trust("http://127.0.0.1:1", "sub = 'a'").unwrap();
    let urls =
        ["https://keys", "http://keys", "http://127.0.0.1:2"].map(|url| url.parse().unwrap());
    assert_eq!(urls.each_ref().map(|url| base.may_fetch(url)), [true, false, false]);
    assert_eq!(urls.each_ref().map(|url| local.may_fetch(url)), [true, false, true]);
}
