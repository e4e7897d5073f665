//! Why a request did not reach the gateway, and what to do next.

use std::{error::Error, io, iter};

use reqwest::{Response, StatusCode, header};
use tokio_rustls::rustls::{self, CertificateError, pki_types::UnixTime};

use crate::domain::{Time, text};

const REPEAT_WITH_CARE: &str =
    "The command may still have taken effect, so look before you repeat it.";

/// A fault in the settings or in a certificate, which asking again would not get past.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(in crate::cli) struct Misconfigured(String);

/// For a request to `url` that got no answer. `proxy` is the proxy that it went through, if any.
pub(super) fn unanswered(error: &reqwest::Error, url: &str, proxy: Option<&str>) -> anyhow::Error {
    match misconfigured(error, url) {
        Some(why) => Misconfigured(why).into(),
        None => anyhow::Error::msg(out_of_reach(error, url, proxy)),
    }
}

fn misconfigured(error: &reqwest::Error, url: &str) -> Option<String> {
    if error.is_builder() {
        let why = "The API token holds a line break or a stray character. Copy it into VAUBAAN_TOKEN again.";
        return Some(why.to_owned());
    }
    if find::<hyper::Error>(error).is_some_and(hyper::Error::is_parse) {
        return Some(format!(
            "{url} did not answer in HTTP. If the gateway speaks TLS, start VAUBAAN_URL with https://. Otherwise check the port."
        ));
    }
    find::<rustls::Error>(error).map(|tls| of_tls(tls, url))
}

fn out_of_reach(error: &reqwest::Error, url: &str, proxy: Option<&str>) -> String {
    let cause = root_cause(error);
    if let Some(proxy) = proxy.filter(|_| error.is_connect()) {
        return format!(
            "The proxy at {proxy} gave no connection to {url} ({cause}). Check HTTPS_PROXY, HTTP_PROXY and \
             ALL_PROXY, or list the gateway's host in NO_PROXY."
        );
    }
    let is_refused =
        find::<io::Error>(error).is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused);
    if is_refused {
        format!(
            "The gateway at {url} does not answer ({cause}). Start it with `vaubaan serve`, or set VAUBAAN_URL."
        )
    } else if error.is_dns() {
        format!(
            "The host name in {url} cannot be looked up ({cause}). Check its spelling in VAUBAAN_URL, and this machine's DNS."
        )
    } else if error.is_connect() {
        format!(
            "No connection to {url} could be made ({cause}). Check VAUBAAN_URL, and the network and firewalls on the way."
        )
    } else {
        broken_off(error, url)
    }
}

/// For a request that was sent, and whose answer did not arrive whole.
pub(super) fn broken_off(error: &reqwest::Error, url: &str) -> String {
    let cause = root_cause(error);
    format!(
        "The connection to {url} ended before the whole answer came ({cause}). {REPEAT_WITH_CARE} \
         The log of the gateway, or of a proxy in front of it, may say why."
    )
}

/// For an answer that is not the API's.
pub(super) fn foreign(response: &Response, url: &str) -> String {
    let status = response.status();
    let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
    match (status, location) {
        (_, Some(to)) if status.is_redirection() => {
            let to = to.split(['?', '#']).next().unwrap_or_default();
            let to = text::cut(to.split_once("/api/v1").map_or(to, |(base, _)| base), 200);
            format!(
                "{url} redirects to {to:?}, and the token is not sent on. If that is the gateway, set VAUBAAN_URL \
                 to it. If it is a sign-in page, have the proxy let /api/ through."
            )
        }
        (StatusCode::PROXY_AUTHENTICATION_REQUIRED, _) => format!(
            "A proxy on the way to {url} answered {status}. Put its user name and password in HTTP_PROXY, or \
             list the gateway's host in NO_PROXY."
        ),
        _ if matches!(status.as_u16(), 502..=504) => format!(
            "A proxy on the way to {url} answered {status}: it got no answer from the gateway. Check that the \
             gateway runs, and that the proxy has its address. {REPEAT_WITH_CARE}"
        ),
        _ => format!("{url} answered {status}, and not as a gateway would. Check VAUBAAN_URL."),
    }
}

fn of_tls(error: &rustls::Error, url: &str) -> String {
    match error {
        rustls::Error::InvalidCertificate(fault) => {
            format!("The certificate of {url} {}", of_certificate(fault))
        }
        rustls::Error::InvalidMessage(_) => format!(
            "{url} did not answer in TLS. If the gateway speaks plain HTTP, start VAUBAAN_URL with http://. Otherwise check the port."
        ),
        _ => format!(
            "TLS with {url} failed ({error}). The server must offer TLS 1.2 or 1.3, and need no client certificate."
        ),
    }
}

/// The end of a sentence about the certificate, and the next step.
fn of_certificate(fault: &CertificateError) -> String {
    let time = |at: &UnixTime| Time::from_millis(at.as_secs() as i64 * 1000);
    let is_untrusted = match fault {
        // This is how a self-signed certificate from `openssl req -x509` fails.
        CertificateError::Other(other) => {
            other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
        }
        _ => matches!(fault, CertificateError::UnknownIssuer | CertificateError::BadSignature),
    };
    match fault {
        _ if is_untrusted => {
            "is not signed by an authority that this machine trusts. Name the PEM file of its authority, or of \
             the certificate itself if it is self-signed, with --extra-roots FILE or VAUBAAN_EXTRA_ROOTS."
                .to_owned()
        }
        CertificateError::ExpiredContext { not_after, .. } => format!(
            "expired at {}. Have the gateway's operator renew it, or correct this machine's clock.",
            time(not_after)
        ),
        CertificateError::NotValidYetContext { not_before, .. } => format!(
            "is not valid before {}. Check the clocks of this machine and of the one that made it.",
            time(not_before)
        ),
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "is for another name, or lacks a subjectAltName. Have it issued again with this host as one."
                .to_owned()
        }
        CertificateError::NotValidForNameContext { .. } => format!(
            "is for another name ({fault}). Use one of its names in VAUBAAN_URL, or have it issued again with \
             this one as a subjectAltName."
        ),
        CertificateError::ApplicationVerificationFailure => {
            "is not the one that the gateway of this data folder last presented, so another server may have its \
             port. Restart the gateway, or set VAUBAAN_URL to its public address."
                .to_owned()
        }
        _ => format!("cannot be used ({fault}). Have the gateway's operator replace it."),
    }
}

/// The error and its causes. An I/O error's `source` skips the error that it wraps, so that is asked for.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as &(dyn Error + 'static)),
            None => error.source(),
        }
    })
}

fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn find<T: Error + 'static>(error: &reqwest::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

#[cfg(test)]
mod tests {
    use reqwest::dns::{Name, Resolve, Resolving};

    use super::*;

    struct KnowsNoName;

    impl Resolve for KnowsNoName {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Err("no such host".into()) })
        }
    }

    #[tokio::test]
    async fn an_unknown_host_name_is_not_taken_for_a_stopped_gateway() {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let (client, url) = (client.dns_resolver(KnowsNoName).build().unwrap(), "http://a.invalid");
        let words = unanswered(&client.get(url).send().await.unwrap_err(), url, None).to_string();
        assert!(words.contains("cannot be looked up (no such host)"), "{words}");
    }
}
