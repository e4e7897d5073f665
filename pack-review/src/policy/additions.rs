//! The rules and paths that the presets have gained since a policy was expanded and stored.

use super::{Policy, Rule, load::PRESETS, patterns::Patterns};

/// The patterns that the presets' rules did not have at first: one list for each release that added
/// some, oldest first.
const LATER_PATHS: &[&[&str]] = &[
    &[
        "**/action.{yml,yaml}",
        ".github/secret_scanning.{yml,yaml}",
        ".github/chainguard/**/*.sts.{yml,yaml}",
        ".github/chainguard",
    ],
    &[
        ".{gitea,forgejo}/workflows/**",
        ".{gitea,forgejo}/actions/**",
        ".{gitea,forgejo}",
        ".{gitea,forgejo}/{workflows,actions}",
    ],
];

/// What a stored policy lacks of the preset that it was made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PresetAdditions {
    pub preset: &'static str,
    /// The names of the rules that the policy lacks, or has with fewer paths.
    pub rules: Vec<String>,
    /// The policy with those rules, and with the preset's `[ci]` values where it has none. It may
    /// push to the same refs as before.
    pub policy: Policy,
}

impl Policy {
    /// `None` if the policy lacks nothing, or was not made from a preset.
    ///
    /// An expanded policy does not name its preset. It was made from one if it has all the rules
    /// that the presets had before there were signs and notes. Its preset is the one with which most
    /// of its rules agree in effect, and among equals the strictest.
    pub fn preset_additions(&self) -> Option<PresetAdditions> {
        let agreement = |preset: &Policy| {
            let agrees = |(name, rule): &(&str, &Rule)| {
                self.rule(name).is_some_and(|own| own.written_effect() == rule.written_effect())
            };
            preset.rules().filter(agrees).count()
        };
        let presets = PRESETS.iter().filter_map(|(name, _)| Some((*name, Self::preset(name)?)));
        let (name, preset) = presets.max_by_key(|(_, preset)| agreement(preset))?;
        let lacking = Vec::from_iter(preset.rules().filter(|(name, _)| self.rule(name).is_none()));
        if lacking.iter().any(|(_, it)| it.when.finds.is_none() && it.when.git_notes.is_none()) {
            return None;
        }
        let (mut policy, mut rules) = (self.clone(), Vec::new());
        for (name, rule) in preset.rules() {
            let adopted = self.rule(name).map_or(Some(rule.clone()), |own| widened(own, rule));
            if let Some(adopted) = adopted {
                policy.rules.insert(name.to_owned(), adopted);
                rules.push(name.to_owned());
            }
        }
        policy.ci.harmless_secrets =
            policy.ci.harmless_secrets.or(preset.ci.harmless_secrets.clone());
        (!rules.is_empty()).then_some(PresetAdditions { preset: name, rules, policy })
    }
}

/// `own` with the lists of paths that `preset` has now, where `own` has an earlier form. `None`
/// if it has none such: a list that the policy's author wrote is left alone.
fn widened(own: &Rule, preset: &Rule) -> Option<Rule> {
    let (mut rule, mut is_wider) = (own.clone(), false);
    for (own, now) in [
        (&mut rule.when.paths, &preset.when.paths),
        (&mut rule.when.link_paths, &preset.when.link_paths),
        (&mut rule.when.submodule_paths, &preset.when.submodule_paths),
    ] {
        if own.as_ref().zip(now.as_ref()).is_some_and(|(own, now)| is_earlier_form(own, now)) {
            own.clone_from(now);
            is_wider = true;
        }
    }
    is_wider.then_some(rule)
}

fn is_earlier_form(own: &Patterns, now: &Patterns) -> bool {
    let is_form_before = |release: usize| {
        let later = LATER_PATHS[release..].concat();
        own.texts().iter().eq(now.texts().iter().filter(|text| !later.contains(&text.as_str())))
    };
    own.texts() != now.texts() && (0..LATER_PATHS.len()).any(is_form_before)
}
