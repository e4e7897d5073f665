//! What a receipt says: an in-toto statement with a predicate of our own. Fields are only ever added, with a default.

use std::collections::{BTreeMap, BTreeSet};

use pack_review::{Oid, Report, Scanner, Update};
use serde::{Deserialize, Serialize};

use super::PolicyText;
use crate::domain::{
    MissionName, PersonName, PushId, Time, Urls,
    push::{Origin, Push, ReviewedTips, effective, summary::ShortFinding},
    refs::TAGS,
    shared_policy::SharedVersion,
    text, token, why,
};

pub(super) const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub(super) const PREDICATE_TYPE: &str = "urn:vaubaan:receipt:v1";

/// As many refs as an agent's push can have. Only an undo can have more.
pub(super) const MAX_LISTED: usize = 10_000;
pub(crate) const LISTED_PATHS: usize = 5;
const MAX_PATH_BYTES: usize = 300;

/// In-toto's names for the kinds of digest.
const COMMIT: &str = "gitCommit";
const TAG: &str = "gitTag";
/// The id of a git object that may be a commit or a tag.
const OBJECT: &str = "sha1";
const SHA256: &str = "sha256";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    predicate_type: String,
    pub predicate: Predicate,
}

#[derive(Debug, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Predicate {
    pub push: PushId,
    /// The push's page at the gateway that signed.
    pub url: String,
    /// The upstream of the gateway that signed.
    pub host: String,
    pub repository: String,
    pub mission: MissionName,
    pub updates: Vec<Update>,
    pub update_count: usize,
    /// Of the ids in the subject, those that this push reviewed. It only pointed refs at the others.
    pub reviewed_tips: BTreeSet<Oid>,
    /// New commits.
    pub commit_count: usize,
    /// The last policy that judged the push. `None` for an undo. The findings and warnings are those of
    /// an earlier version, unless this one added a finding.
    pub policy: Option<Policy>,
    /// The first ones, and at least one of each rule.
    pub findings: Vec<Finding>,
    pub finding_count: usize,
    pub warnings: Vec<Finding>,
    pub warning_count: usize,
    /// A waiver kept a secret out of the findings. It is left out unless the record says so.
    #[serde(default, skip_serializing_if = "is_false")]
    pub has_waived_secrets: bool,
    /// Of the push, or of the pushes in `covered_by`.
    pub approvers: Vec<PersonName>,
    /// The record does not say whose approval counted, so `approvers` has all who voted to approve.
    #[serde(default, skip_serializing_if = "is_false")]
    pub approvers_from_votes: bool,
    pub covered_by: Vec<PushId>,
    pub undo_by: Option<PersonName>,
    pub undoes: Vec<PushId>,
    pub landed_at: Time,
    pub signed_at: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub sha256: String,
    /// Of the mission's policy.
    pub version: i64,
    pub shared: Option<SharedVersion>,
}

/// A finding or a warning, without its message, evidence and secrets: a receipt is handed to others.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub rule: String,
    pub effect: String,
    /// Recorded but not enforced.
    pub observed: bool,
    #[serde(rename = "ref")]
    pub name: String,
    pub paths: Vec<String>,
    pub path_count: usize,
}

/// A landed push, and all else that its receipt is made from.
pub(crate) struct Record {
    pub push: Push,
    /// The pushes whose approval covers it.
    pub covering: Vec<Push>,
    pub policy: Option<PolicyText>,
    /// Empty for an undo.
    pub report: Report,
}

/// The gateway that signs.
pub(crate) struct Issuer<'a> {
    pub host: &'a str,
    pub urls: &'a Urls,
    /// A path or a ref can hold a secret.
    pub scanner: &'a Scanner,
    pub now: Time,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Subject {
    fn new(name: &str, kind: &str, digest: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            digest: BTreeMap::from([(kind.to_owned(), digest.to_string())]),
        }
    }

    /// What an update put on its ref. An annotated tag gives its own id, and its commit's.
    fn all_of(update: &Update, tag_commits: &BTreeMap<Oid, Oid>) -> Vec<Self> {
        let Update { name, old, new, .. } = update;
        let Some(id) = new.filter(|_| new != old) else { return Vec::new() };
        match (name.starts_with(TAGS), tag_commits.get(&id)) {
            (true, None) => vec![Self::new(name, OBJECT, id)],
            (true, Some(&commit)) if commit != id => {
                vec![Self::new(name, TAG, id), Self::new(&format!("{name}^{{}}"), COMMIT, commit)]
            }
            _ => vec![Self::new(name, COMMIT, id)],
        }
    }
}

impl Finding {
    fn new(ShortFinding { finding, path_count, .. }: &ShortFinding, scanner: &Scanner) -> Self {
        let paths = finding.paths.iter().take(LISTED_PATHS);
        Self {
            rule: finding.rule.clone(),
            effect: finding.written_effect().as_str().to_owned(),
            observed: finding.observed,
            name: scanner.mask(&finding.name),
            paths: paths
                .map(|it| text::cut(&scanner.mask(&it.to_string()), MAX_PATH_BYTES))
                .collect(),
            path_count: *path_count,
        }
    }
}

impl Predicate {
    fn new(Record { push, covering, policy, report }: &Record, issuer: &Issuer) -> Self {
        let (summary, scanner) = (&push.summary, issuer.scanner);
        let first = |ids: &BTreeSet<PushId>| ids.iter().take(MAX_LISTED).cloned().collect();
        let findings =
            |all: &[ShortFinding]| all.iter().map(|it| Finding::new(it, scanner)).collect();
        let masked = |update: &Update| Update { name: scanner.mask(&update.name), ..*update };
        let (undo_by, undoes) = match &push.origin {
            Origin::Undo { by, undoes } => (Some(by.clone()), first(undoes)),
            Origin::Agent(_) => (None, Vec::new()),
        };
        let shared = push.judged_again.as_ref().map_or(&push.shared_policy, |it| &it.shared_policy);
        let approvers = why::approvers(push, covering);
        let reviewed = ReviewedTips::new(push, report, !approvers.is_empty());
        let reviewed_ids = |update: &Update| {
            let id = update.new?;
            let commit = report.tag_commits.get(&id).copied().unwrap_or(id);
            reviewed.has(&update.name, commit).then_some([id, commit])
        };
        let listed = || effective(&push.updates).take(MAX_LISTED);
        Self {
            push: push.id.clone(),
            url: issuer.urls.push(&push.id),
            host: issuer.host.trim_end_matches('/').to_owned(),
            repository: push.repository.to_string(),
            mission: push.mission.clone(),
            updates: listed().map(masked).collect(),
            update_count: effective(&push.updates).count(),
            reviewed_tips: listed().filter_map(reviewed_ids).flatten().collect(),
            commit_count: summary.commit_count,
            policy: policy.as_ref().map(|policy| Policy {
                sha256: policy.sha256.clone(),
                version: push.last_judged_under().version,
                shared: shared.clone(),
            }),
            findings: findings(&summary.findings),
            finding_count: summary.finding_count.max(summary.findings.len()),
            warnings: findings(&summary.warnings),
            warning_count: summary.warning_count,
            has_waived_secrets: summary.has_waived_secrets,
            approvers_from_votes: summary.approvers.is_empty() && !approvers.is_empty(),
            approvers,
            covered_by: first(&summary.covered_by),
            undo_by,
            undoes,
            landed_at: push.updated_at,
            signed_at: issuer.now,
        }
    }
}

impl Statement {
    pub fn new(record: &Record, issuer: &Issuer) -> Self {
        let predicate = Predicate::new(record, issuer);
        let tips =
            predicate.updates.iter().flat_map(|it| Subject::all_of(it, &record.report.tag_commits));
        let mut subject = Vec::from_iter(tips);
        // In-toto needs a subject. An old id will not do, since any verifier would take it for landed.
        if subject.is_empty() {
            let id = &predicate.push;
            subject.push(Subject::new(&format!("push {id}"), SHA256, token::digest(&**id)));
        }
        let (kind, predicate_type) = (STATEMENT_TYPE.to_owned(), PREDICATE_TYPE.to_owned());
        Self { kind, subject, predicate_type, predicate }
    }

    /// The name and the object id of each tip that the push landed.
    pub(super) fn tips(&self) -> impl Iterator<Item = (&str, &str)> {
        self.subject.iter().filter_map(|Subject { name, digest }| {
            let id = [COMMIT, TAG, OBJECT].into_iter().find_map(|kind| digest.get(kind))?;
            Some((name.as_str(), id.as_str()))
        })
    }
}
