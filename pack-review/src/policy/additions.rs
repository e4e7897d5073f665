//! The rules that the presets have gained since a policy was expanded and stored.

use super::{Policy, Rule, load::PRESETS};

/// What a stored policy lacks of the preset that it was made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PresetAdditions {
    pub preset: &'static str,
    /// The names of the rules that the policy lacks.
    pub rules: Vec<String>,
    /// The policy with those rules, and with the preset's `[ci]` values where it has none.
    pub policy: Policy,
}

impl Policy {
    /// `None` if the policy lacks nothing, or was not made from a preset.
    ///
    /// An expanded policy does not name its preset. It was made from one if it has all the rules
    /// that the presets had before there were signs. Its preset is the one with which most of its
    /// rules agree in effect, and among equals the strictest.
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
        if lacking.is_empty() || lacking.iter().any(|(_, rule)| rule.when.finds.is_none()) {
            return None;
        }
        let mut policy = self.clone();
        policy.rules.extend(lacking.iter().map(|&(name, rule)| (name.to_owned(), rule.clone())));
        policy.ci.harmless_secrets =
            policy.ci.harmless_secrets.or(preset.ci.harmless_secrets.clone());
        let rules = lacking.iter().map(|(name, _)| (*name).to_owned()).collect();
        Some(PresetAdditions { preset: name, rules, policy })
    }
}
