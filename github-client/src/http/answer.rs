//! The result of a call: GitHub's answer, or the reason that there is no usable answer.

use std::{fmt, io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Credential, Reporter, exchange::root_cause, printable};
use crate::{ByteStream, Error, ForgeKind, TroubleKind};

const MAX_ERROR_BODY: usize = 64 << 10;
/// Each follows the name of a repository.
pub(crate) const IS_ARCHIVED: &str =
    "is archived, so it takes no change. Ask one of its admins to unarchive it.";
pub(crate) const IS_MIRROR: &str = "is a mirror, so it takes no push. Push to the repository that it \
    mirrors, or ask one of its admins to convert it to a regular repository.";

pub(crate) struct Answer<Body = ByteStream> {
    pub status: u16,
    /// The URL that answered, after redirects.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
    /// The request's credential, kept so that it can be redacted if the answer repeats it.
    pub credential: Option<Credential>,
    pub forge: ForgeKind,
    reporter: Option<Reporter>,
}

impl<Body> Answer<Body> {
    fn redact(&self, text: &str) -> String {
        self.credential.as_ref().map_or_else(|| text.to_owned(), |secret| secret.redact(text))
    }

    /// Makes text from this answer safe to show: redacts the credential, removes control characters
    /// and bounds the length.
    pub fn sanitize(&self, text: &str) -> String {
        printable(&self.redact(text))
    }

    /// Reports a failure that only the body of this answer shows.
    pub fn report(&self, kind: TroubleKind, detail: impl fmt::Display) {
        if let Some(reporter) = &self.reporter {
            reporter.failed(kind, self.sanitize(&detail.to_string()));
        }
    }

    /// Reports that the body makes no sense, and gives the error for that.
    pub fn unreadable(&self, why: impl fmt::Display) -> Error {
        let forge = self.forge;
        self.report(
            TroubleKind::BadAnswer,
            format!("{forge:#}'s answer could not be read ({why})"),
        );
        Error::unreadable(forge, why)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Answer {
    pub(super) fn new(
        forge: ForgeKind,
        response: reqwest::Response,
        idle_timeout: Duration,
    ) -> Self {
        let status = response.status().as_u16();
        let (url, headers) = (response.url().clone(), response.headers().clone());
        let body = stream::try_unfold(response, move |mut response| async move {
            let chunk =
                tokio::time::timeout(idle_timeout, response.chunk()).await.map_err(|_| {
                    let message =
                        format!("{forge:#} sent nothing for {} s", idle_timeout.as_secs());
                    io::Error::new(io::ErrorKind::TimedOut, message)
                })?;
            let cut = |error| {
                io::Error::other(format!("{forge:#}'s answer was cut: {}", root_cause(error)))
            };
            Ok(chunk.map_err(cut)?.map(|chunk| (chunk, response)))
        });
        Self { status, url, headers, body: body.boxed(), credential: None, forge, reporter: None }
    }

    /// The same answer, which reports it if its body breaks off.
    pub fn reporting_to(self, reporter: &Reporter) -> Self {
        let on_cut = reporter.clone();
        let body = self.body.inspect_err(move |cut| on_cut.failed(TroubleKind::BadAnswer, cut));
        Self { body: body.boxed(), reporter: Some(reporter.clone()), ..self }
    }

    /// Appends the body to `into`. After an error, `into` holds the part that had arrived.
    pub async fn collect(&mut self, into: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        while let Some(chunk) = self.body.next().await.transpose()? {
            if into.len() + chunk.len() > limit {
                let message = format!("{:#}'s answer is over {limit} bytes", self.forge);
                return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
            }
            into.extend_from_slice(&chunk);
        }
        Ok(())
    }

    pub fn with_body(self, body: Bytes) -> Answer<Bytes> {
        let Self { status, url, headers, credential, forge, reporter, .. } = self;
        Answer { status, url, headers, body, credential, forge, reporter }
    }

    pub(super) async fn rejection(&mut self) -> Rejection {
        let mut body = Vec::new();
        let whole = self.collect(&mut body, MAX_ERROR_BODY).await.is_ok();
        // A truncated body could end in part of the credential, which redaction would not find.
        let message =
            if whole { error_message(&String::from_utf8_lossy(&body)) } else { String::new() };
        Rejection { status: self.status, message: self.sanitize(&message) }
    }
}

impl Answer<Bytes> {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // serde's own message can quote the answer, which may hold a token or a signed link.
        serde_json::from_str(&self.redact(&String::from_utf8_lossy(&self.body))).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            self.unreadable(format!("not the expected JSON, at line {line}, column {column}"))
        })
    }
}

/// The message in the body of an error, which is REST's JSON or git's plain text. An HTML page
/// gives an empty message.
fn error_message(body: &str) -> String {
    let Ok(json) = serde_json::from_str::<Value>(body) else {
        return if body.trim_start().starts_with('<') { "" } else { body.trim() }.to_owned();
    };
    let details = json["errors"].as_array().into_iter().flatten().filter_map(|error| {
        let field = || Some(format!("{} is {}", error["field"].as_str()?, error["code"].as_str()?));
        error.as_str().or(error["message"].as_str()).map(str::to_owned).or_else(field)
    });
    let message = json["message"].as_str().map(str::to_owned);
    message.into_iter().chain(details).collect::<Vec<_>>().join(": ")
}

/// An HTTP status other than success, with what GitHub said.
#[derive(Debug)]
pub(crate) struct Rejection {
    pub status: u16,
    pub message: String,
}

impl Rejection {
    pub fn mentions(&self, lower_case: &str) -> bool {
        self.message.to_ascii_lowercase().contains(lower_case)
    }

    /// If the repository takes no write from anybody: why, and what to do.
    pub fn read_only(&self) -> Option<&'static str> {
        match self.status {
            403 | 423 if self.mentions("is archived") || self.mentions("was archived") => {
                Some(IS_ARCHIVED)
            }
            403 if self.mentions("mirror repository") => Some(IS_MIRROR),
            _ => None,
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(f, "HTTP {}", self.status),
            message => write!(f, "HTTP {}: {message}", self.status),
        }
    }
}

/// Why a call ended without an answer to use.
#[derive(Debug)]
pub(crate) enum Failure {
    /// GitHub answered with an error status. The caller chooses the message for it.
    Rejected(Rejection),
    /// The answer is over the call's limit, in bytes.
    TooLarge(usize),
    /// The caller no longer wanted the call, and GitHub did not apply it.
    Cancelled,
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Failure {
    pub fn into_error(self, refusal: impl FnOnce(&Rejection) -> String) -> Error {
        match self {
            Self::Rejected(rejection) => Error::Refused(refusal(&rejection)),
            Self::TooLarge(limit) => Error::Refused(format!(
                "The answer is over the gateway's limit of {} MiB. Ask the gateway's \
                 operator to look at the repository.",
                limit >> 20
            )),
            Self::Cancelled => Error::unavailable("The request was withdrawn before it was sent"),
            Self::Other(error) => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::error_message;

    #[test]
    fn githubs_messages_are_found_in_each_form() {
        let rest = r#"{"message":"Validation Failed","errors":[{"message":"No commits."},
            {"field":"base","code":"invalid"},"plain"]}"#;
        assert_eq!(error_message(rest), "Validation Failed: No commits.: base is invalid: plain");
        assert_eq!(error_message("Repository not found.\n"), "Repository not found.");
        assert_eq!(error_message("\n<!DOCTYPE html><title>Unicorn</title>"), "");
    }
}
