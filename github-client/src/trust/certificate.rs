//! The fields of an X.509 certificate that rustls reads, and does not hand out.

use std::time::Duration;

use simple_asn1::{
    ASN1Block::{self, Explicit, ObjectIdentifier, Sequence, Set},
    OID, oid,
};
use tokio_rustls::rustls::pki_types::UnixTime;

pub(super) struct Fields {
    pub not_before: UnixTime,
    pub not_after: UnixTime,
    /// The subject's common name, unless there are alternative names, which then count instead.
    pub only_name: Option<String>,
}

impl Fields {
    /// For certificates of version 3. The layout is that of RFC 5280, section 4.1.
    pub fn read(der: &[u8]) -> Option<Self> {
        let file = simple_asn1::from_der(der).ok()?;
        let signed = children(children(file.first()?).first()?);
        let [_version, _serial, _algorithm, _issuer, validity, subject, _key, more @ ..] = signed
        else {
            return None;
        };
        let [not_before, not_after] = children(validity) else { return None };
        let attributes = children(subject).iter().flat_map(children);
        let common_name = value_of(oid!(2, 5, 4, 3), attributes).and_then(text);
        let extensions = more.iter().flat_map(children).flat_map(children);
        let has_alternative_names = value_of(oid!(2, 5, 29, 17), extensions).is_some();
        Some(Self {
            not_before: time(not_before)?,
            not_after: time(not_after)?,
            only_name: common_name.filter(|_| !has_alternative_names),
        })
    }
}

fn children(block: &ASN1Block) -> &[ASN1Block] {
    match block {
        Sequence(_, items) | Set(_, items) => items,
        Explicit(_, _, _, item) => std::slice::from_ref(item),
        _ => &[],
    }
}

/// The value of the last attribute or extension that has this identifier.
fn value_of<'a>(
    wanted: OID,
    entries: impl DoubleEndedIterator<Item = &'a ASN1Block>,
) -> Option<&'a ASN1Block> {
    entries.rev().find_map(|entry| match children(entry) {
        [ObjectIdentifier(_, id), .., value] if *id == wanted => Some(value),
        _ => None,
    })
}

fn text(block: &ASN1Block) -> Option<String> {
    match block {
        ASN1Block::UTF8String(_, text) | ASN1Block::PrintableString(_, text) => Some(text.clone()),
        _ => None,
    }
}

fn time(block: &ASN1Block) -> Option<UnixTime> {
    let (ASN1Block::UTCTime(_, at) | ASN1Block::GeneralizedTime(_, at)) = block else {
        return None;
    };
    let seconds = at.assume_utc().unix_timestamp().try_into().unwrap_or(0);
    Some(UnixTime::since_unix_epoch(Duration::from_secs(seconds)))
}
