//! A repository's rulesets, and the rules of one branch.

use serde_json::{Map, Value, json};

use super::{CREATED_AT, RepoContext, app, merged, page::Page};
use crate::{
    access::Level,
    reply::{Outcome, Reply},
    rulesets::{ActorType, BypassMode, Ruleset},
    state::lock,
};

const MAX_RULESETS: usize = 75;
/// The types of rule that need no parameters, and `pull_request` and `required_status_checks`.
const RULES: [&str; 8] = [
    "creation",
    "update",
    "deletion",
    "non_fast_forward",
    "required_linear_history",
    "required_signatures",
    "pull_request",
    "required_status_checks",
];
const NOT_IN_PLAN: &str =
    "Upgrade to GitHub Pro or make this repository public to enable this feature.";

/// Answers a request whose path starts with `rulesets` or `rules`.
pub(super) fn route(context: &RepoContext, path: &[&str]) -> Outcome {
    match context.call.method() {
        "GET" => context.require("metadata", Level::Read)?,
        _ => context.require("administration", Level::Write)?,
    }
    if !context.call.switches.plan_has_rulesets {
        return Err(Reply::error(403, NOT_IN_PLAN));
    }
    let mut rulesets = lock(&context.repository.rulesets);
    let find = |all: &[Ruleset], id: &str| {
        all.iter().position(|it| id.parse() == Ok(it.id)).ok_or_else(Reply::not_found)
    };
    match (context.call.method(), path) {
        ("GET", ["rules", "branches", branch @ ..]) if !branch.is_empty() => {
            Ok(of_branch(context, &rulesets.all, &branch.join("/")))
        }
        ("GET", ["rulesets"]) => {
            Ok(Page::answer(context, &rulesets.all, |it| summary(context, it)))
        }
        ("POST", ["rulesets"]) => {
            let new = Ruleset { id: rulesets.last_id + 1, ..context.call.json()? };
            check(context, &new, &rulesets.all)?;
            rulesets.last_id = new.id;
            rulesets.all.push(new.clone());
            Ok(Reply::json(201, &describe(context, &new)))
        }
        ("GET", ["rulesets", id]) => {
            Ok(Reply::json(200, &describe(context, &rulesets.all[find(&rulesets.all, id)?])))
        }
        ("PUT", ["rulesets", id]) => {
            let index = find(&rulesets.all, id)?;
            let changed = with_fields(&rulesets.all[index], context.call.json()?)?;
            check(context, &changed, &rulesets.all)?;
            rulesets.all[index] = changed;
            Ok(Reply::json(200, &describe(context, &rulesets.all[index])))
        }
        ("DELETE", ["rulesets", id]) => {
            let index = find(&rulesets.all, id)?;
            rulesets.all.remove(index);
            Ok(Reply::empty(204))
        }
        _ => Err(Reply::not_found()),
    }
}

/// A field that an update leaves out keeps its value.
fn with_fields(old: &Ruleset, fields: Map<String, Value>) -> Outcome<Ruleset> {
    let changed = serde_json::from_value(merged(json!(old), fields.into()));
    let invalid = |why| Reply::error(422, &format!("Invalid request.\n\n{why}"));
    Ok(Ruleset { id: old.id, ..changed.map_err(invalid)? })
}

fn check(context: &RepoContext, new: &Ruleset, all: &[Ruleset]) -> Outcome<()> {
    let others = Vec::from_iter(all.iter().filter(|it| it.id != new.id));
    let names = &new.conditions.ref_name;
    let is_valid = |pattern: &&String| {
        matches!(pattern.as_str(), "~ALL" | "~DEFAULT_BRANCH")
            || new.target.prefix().is_some_and(|prefix| pattern.starts_with(prefix))
    };
    let installed = app::installed(&context.call.state);
    let mut apps = new.bypass_actors.iter().filter(|it| it.actor_type == ActorType::Integration);
    let fault = if new.name.trim().is_empty() {
        "Name cannot be blank".into()
    } else if others.iter().any(|it| it.name == new.name) {
        "Name must be unique".into()
    } else if others.len() >= MAX_RULESETS {
        format!("A repository can have at most {MAX_RULESETS} rulesets")
    } else if let Some(bad) = names.include.iter().chain(&names.exclude).find(|it| !is_valid(it)) {
        format!("Invalid target patterns: '{bad}'")
    } else if let Some(rule) = new.rules.iter().find(|it| !RULES.contains(&it.kind.as_str())) {
        format!("Invalid rule '{}'", rule.kind)
    } else if apps.any(|actor| installed.iter().all(|(app, _)| Some(*app) != actor.actor_id)) {
        "Actor integration must be part of the ruleset source or owner organization".into()
    } else {
        return Ok(());
    };
    Err(Reply::detailed_error(422, "Validation Failed", fault.into()))
}

/// A ruleset as a list shows it: without its conditions, rules and bypass actors.
fn summary(context: &RepoContext, ruleset: &Ruleset) -> Value {
    let Ruleset { id, name, target, enforcement, .. } = ruleset;
    json!({
        "id": id, "node_id": format!("RRS_{id}"), "name": name, "target": target, "enforcement": enforcement,
        "source_type": "Repository", "source": context.repository.name(),
        "created_at": CREATED_AT, "updated_at": CREATED_AT,
        "_links": {
            "self": { "href": format!("{}/rulesets/{id}", context.api_url) },
            "html": { "href": format!("{}/rules/{id}", context.html_url) },
        },
    })
}

fn describe(context: &RepoContext, ruleset: &Ruleset) -> Value {
    let bypass = match ruleset.bypass_of(&context.call.state, &context.token) {
        None => "never",
        Some(BypassMode::PullRequest) => "pull_requests_only",
        Some(BypassMode::Always) => "always",
        Some(BypassMode::Exempt) => "exempt",
    };
    let mut details = json!({
        "conditions": ruleset.conditions, "rules": ruleset.rules, "current_user_can_bypass": bypass,
    });
    if context.token.permissions.allows("administration", Level::Write) {
        details["bypass_actors"] = json!(ruleset.bypass_actors);
    }
    merged(summary(context, ruleset), details)
}

fn of_branch(context: &RepoContext, all: &[Ruleset], branch: &str) -> Reply {
    let encoded = branch.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    let branch = url::form_urlencoded::parse(encoded.as_bytes()).map(|(text, _)| text);
    let name = format!("refs/heads/{}", String::from_iter(branch));
    let (default_branch, source) = (context.repository.default_branch(), context.repository.name());
    let active = all.iter().filter(|it| it.governs(&name, &default_branch));
    let rules = Vec::from_iter(active.flat_map(|it| it.rules.iter().map(|rule| (it.id, rule))));
    Page::answer(context, &rules, |(id, rule)| {
        let origin = json!({ "ruleset_source_type": "Repository", "ruleset_source": source, "ruleset_id": id });
        merged(json!(rule), origin)
    })
}
