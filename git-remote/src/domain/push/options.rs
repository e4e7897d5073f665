//! What `git push -o` can ask for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cause, Refusal};
use crate::domain::{text, time};

const DEFAULT_WAIT: Duration = Duration::from_secs(600);
const MAX_WAIT: Duration = time::DAY;
/// With these, Gitea and GitLab do more than take the push, and with the gateway's rights: they make a repository
/// public, merge, set CI's variables or skip their own checks.
const ACTS_AT_THE_HOST: [&str; 7] = [
    "repo.",
    "merge_request.",
    "mr.",
    "ci.variable",
    "ci.input",
    "secret_push_protection.",
    "security_policy.",
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Options {
    /// How long to stay connected if the push is held.
    pub wait: Option<Duration>,
    pub check: bool,
    pub note: Option<String>,
    pub pull_request: Option<NewPullRequest>,
    /// `-o pr=false` was given.
    pub declines_pull_request: bool,
    pub others: Vec<String>,
}

/// The pull request that a push asks for, to be opened once it has landed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub(crate) struct NewPullRequest {
    /// Default: the subject of the branch's newest commit.
    pub title: Option<String>,
    pub body: Option<String>,
    /// Default: the default branch.
    pub base: Option<String>,
    pub draft: bool,
}

impl Options {
    pub fn parse(sent: &[String]) -> Result<Self, Refusal> {
        let mut options = Self::default();
        for option in sent {
            let bad = |advice: &str| {
                Cause::Invalid.because(format!("Push option {:?}: {advice}", text::cut(option, 80)))
            };
            let (name, value) = option
                .split_once('=')
                .map_or((&**option, None), |(name, value)| (name, Some(value)));
            let name = name.trim().to_lowercase();
            let switch = || match value.map(|value| value.trim().to_lowercase()).as_deref() {
                None | Some("true") => Ok(true),
                Some("false") => Ok(false),
                Some(_) => Err(bad(&format!("it takes no value. Write -o {name}"))),
            };
            let words = || {
                let words =
                    value.map(str::trim).filter(|words| !words.is_empty()).map(str::to_owned);
                words.ok_or_else(|| bad(&format!("it needs a value. Write -o {name}=TEXT")))
            };
            match name.as_str() {
                "wait" => {
                    let wait = value
                        .map_or(Ok(DEFAULT_WAIT), time::lenient_duration)
                        .ok()
                        .filter(|&wait| wait <= MAX_WAIT);
                    options.wait = Some(
                        wait.ok_or_else(|| bad("give a time of up to 24h. Write -o wait=30m"))?,
                    );
                }
                "check" => options.check = switch()?,
                "note" => {
                    let earlier = options.note.take().map_or_else(String::new, |note| note + "\n");
                    options.note = Some(earlier + &words()?);
                }
                "pr" => {
                    options.declines_pull_request = !switch()?;
                    options.pull_request =
                        switch()?.then(|| options.pull_request.take().unwrap_or_default())
                }
                "pr.title" => options.pull_request.get_or_insert_default().title = Some(words()?),
                // An option is one line, so `\n` stands for a line break.
                "pr.body" => {
                    options.pull_request.get_or_insert_default().body =
                        Some(words()?.replace("\\n", "\n"))
                }
                "pr.base" => options.pull_request.get_or_insert_default().base = Some(words()?),
                "pr.draft" => options.pull_request.get_or_insert_default().draft = switch()?,
                _ if name.starts_with("pr.") => {
                    return Err(bad("use pr, pr.title, pr.body, pr.base or pr.draft."));
                }
                _ if ACTS_AT_THE_HOST.iter().any(|start| name.starts_with(start)) => {
                    return Err(bad(
                        "it could do more than push, so it is not passed on. Leave it out.",
                    ));
                }
                _ => options.others.push(option.clone()),
            }
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(sent: &[&str]) -> Result<Options, Refusal> {
        Options::parse(&sent.iter().map(|&option| option.to_owned()).collect::<Vec<_>>())
    }

    #[test]
    fn ours_are_taken_and_the_rest_passed_on() {
        let options = parse(&["wait=30m", "note=a=b", "pr.draft", "pr", "ci.skip"]).unwrap();
        let expected = Options {
            wait: Some(Duration::from_secs(1800)),
            check: false,
            note: Some("a=b".to_owned()),
            pull_request: Some(NewPullRequest { draft: true, ..NewPullRequest::default() }),
            declines_pull_request: false,
            others: vec!["ci.skip".to_owned()],
        };
        assert_eq!(options, expected);
    }

    #[test]
    fn a_pull_request_takes_its_title_body_and_base() {
        let options = parse(&["pr.title=Fix", r"pr.body=a\nb", "PR.base= next "]).unwrap();
        let [title, body, base] = ["Fix", "a\nb", "next"].map(|text| Some(text.to_owned()));
        assert_eq!(options.pull_request, Some(NewPullRequest { title, body, base, draft: false }));
    }

    #[test]
    fn a_bad_option_is_invalid() {
        for option in [
            "wait=soon",
            "wait=25h",
            "wait=",
            "check=maybe",
            "note",
            "pr.titel=x",
            "pr.title=",
            "Repo.private=false",
        ] {
            assert_eq!(parse(&[option]).unwrap_err().cause, Cause::Invalid, "{option}");
        }
    }
}
