//! The hits of manifests and settings: the facts that the old version lacks.

use std::{cell::LazyCell, collections::HashSet};

use super::{
    evidence::{Evidence, Place},
    members,
    model::{Fact, Model, Weight},
};
use crate::signs::Sign;

pub(super) fn compare(old: &Model, new: &Model, evidence: &mut Evidence) {
    let was_local =
        |it: &&Fact| it.sign == Sign::NewPackage && old.local_names.contains(&it.subject);
    let facts = old.facts.iter().filter(|fact| !was_local(fact));
    let facts: HashSet<_> = facts.map(|it| (it.sign, &it.subject, &it.value)).collect();
    let subjects: HashSet<_> = old.facts.iter().map(|it| (it.sign, &it.subject)).collect();
    // Read only when a name is new, since it can cost a request.
    let members = LazyCell::new(|| members::names(new));
    for Fact { sign, subject, value, sentence, words, weight } in &new.facts {
        let counts = match weight {
            Weight::Notable => true,
            Weight::Usual => subjects.contains(&(*sign, subject)),
            Weight::Implied => false,
        };
        let is_new = counts && !facts.contains(&(*sign, subject, value));
        if is_new && !(*sign == Sign::NewPackage && members.contains(subject)) {
            let place = Place { entry: None, words: words.iter().map(String::as_str).collect() };
            evidence.add(*sign, format!("{subject} {value}").trim_end(), sentence, place);
        }
    }
    let said: HashSet<_> = new.facts.iter().map(|fact| &fact.subject).collect();
    for guard in old.guards.difference(&new.guards).filter(|guard| !said.contains(guard)) {
        let sentence = format!("{} no longer has {guard}, so more install scripts run.", new.path);
        let place = Place { entry: None, words: Vec::new() };
        evidence.add(Sign::InstallHook, &format!("without {guard}"), &sentence, place);
    }
}
