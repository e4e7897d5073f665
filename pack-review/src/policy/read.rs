//! The keys of a policy file, and how they override the policy that the file extends.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::{
    Policy, Rule, SIGNED_COMMITS, lint,
    patterns::{self, Patterns, Subject},
    source::{Result, Source},
    values::*,
};

const MAX_RULES: usize = 250;

#[rustfmt::skip]
pub(super) const TOP_LEVEL_KEYS: &[&str] = &[
    "extends", "mode", "branches", "tags", "git_notes", "protected", "hold_for", "hold_at", "lfs",
    "require_signed_push", "require_signed_commits", "creator_may_approve", "limits", "ci", "rules",
    "tools",
];

type Globs = Spanned<Vec<Spanned<PatternText>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyFile {
    pub extends: Option<Spanned<Text>>,
    mode: Option<ModeName>,
    pub branches: Option<Globs>,
    pub tags: Option<Globs>,
    git_notes: Option<Globs>,
    pub protected: Option<Globs>,
    pub hold_for: Option<Spanned<HoldTime>>,
    pub hold_at: Option<Spanned<HoldAtName>>,
    lfs: Option<bool>,
    require_signed_push: Option<bool>,
    require_signed_commits: Option<bool>,
    creator_may_approve: Option<bool>,
    tools: Option<Vec<ToolPattern>>,
    limits: Option<Table<LimitsTable>>,
    pub ci: Option<Spanned<Table<CiTable>>>,
    #[serde(default)]
    pub rules: BTreeMap<String, Spanned<Table<RuleTable>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    commits: Option<Count>,
    paths: Option<Count>,
    file_size: Option<Size>,
    pushes_per_minute: Option<Count>,
    pushes_per_day: Option<Count>,
    pack_size: Option<Size>,
    lfs_file_size: Option<Size>,
    lfs_bytes_per_day: Option<Size>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CiTable {
    default_token: Option<TokenName>,
    harmless_secrets: Option<Globs>,
    gated_environments: Option<Globs>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleTable {
    effect: Option<EffectName>,
    pub reason: Option<Text>,
    pub reviewers: Option<Vec<Text>>,
    pub approvals: Option<Approvals>,
    slack_channel: Option<Text>,
    branches: Option<Globs>,
    tags: Option<Globs>,
    git_notes: Option<Globs>,
    actions: Option<Vec<ActionName>>,
    protected: Option<bool>,
    own: Option<bool>,
    pub paths: Option<Globs>,
    link_paths: Option<Globs>,
    submodule_paths: Option<Globs>,
    pub except_paths: Option<Globs>,
    larger_than: Option<Size>,
    binary: Option<bool>,
    added_text: Option<RegexText>,
    secret: Option<OnlyTrue>,
    finds: Option<Vec<SignName>>,
    message: Option<RegexText>,
    except_message: Option<RegexText>,
    authors: Option<Globs>,
    except_authors: Option<Globs>,
    over: Option<OverCounts>,
}

/// For each of the fields that the table `$from` has, sets the field of the same name in `$to`.
macro_rules! set {
    ($to:expr, $from:expr, [$($field:ident),*], |$value:ident| $convert:expr) => {
        $(if let Some($value) = &$from.$field {
            $to.$field = $convert.into();
        })*
    };
}

impl PolicyFile {
    pub fn parse(source: Source) -> Result<Self> {
        const EMPTY: &str = "the policy is empty; start it with `extends = \"guarded\"`";
        source.parse(|table| table.is_empty().then_some(EMPTY))
    }

    pub fn rules_in_file_order(&self) -> Vec<(&String, &Spanned<Table<RuleTable>>)> {
        let mut rules = Vec::from_iter(&self.rules);
        rules.sort_by_key(|(_, table)| table.span().start);
        rules
    }

    pub fn apply(&self, policy: &mut Policy, source: Source) -> Result<()> {
        set!(policy, self, [mode], |it| it.0);
        set!(policy, self, [hold_for, hold_at], |it| it.get_ref().0);
        set!(policy, self, [branches, protected], |it| globs(it, Subject::Branch, source)?);
        set!(policy, self, [tags], |it| globs(it, Subject::Tag, source)?);
        set!(policy, self, [git_notes], |it| globs(it, Subject::Notes, source)?);
        set!(policy, self, [lfs, creator_may_approve], |it| *it);
        set!(policy, self, [require_signed_push, require_signed_commits], |it| *it);
        set!(policy, self, [tools], |list| Vec::from_iter(list.iter().map(|it| it.0.clone())));
        if let Some(Table(table)) = &self.limits {
            set!(policy.limits, table, [commits, paths, pushes_per_minute, pushes_per_day], |it| {
                it.0
            });
            set!(policy.limits, table, [file_size, pack_size], |it| it.0);
            set!(policy.limits, table, [lfs_file_size, lfs_bytes_per_day], |it| it.0);
        }
        if let Some(Table(table)) = self.ci.as_ref().map(Spanned::get_ref) {
            let names = |list| globs(list, Subject::CiName, source);
            set!(policy.ci, table, [default_token], |it| it.0);
            set!(policy.ci, table, [harmless_secrets, gated_environments], |it| names(it)?);
        }
        for (name, table) in self.rules_in_file_order() {
            let (span, Table(table)) = (table.span(), table.get_ref());
            let mut rule =
                match policy.rules.remove(name).filter(|it| !table.stands_apart_from(name, it)) {
                    Some(inherited) => inherited,
                    None => {
                        new_rule(policy, name, table).map_err(|fault| source.error(span, fault))?
                    }
                };
            table.apply(&mut rule, source)?;
            policy.rules.insert(name.clone(), rule);
        }
        Ok(())
    }
}

impl RuleTable {
    /// Whether the table is a whole rule of its own, although `inherited`, one of the presets' rules
    /// about signs, has the same or a like name. A file that is older than those rules may use their
    /// names, and inheriting `finds` would make its rule fire less often.
    pub fn stands_apart_from(&self, inherited_name: &str, inherited: &Rule) -> bool {
        let lists = [&self.paths, &self.link_paths, &self.submodule_paths, &self.authors];
        let selects = lists.iter().any(|list| list.is_some())
            || self.added_text.is_some()
            || self.message.is_some()
            || self.larger_than.is_some()
            || self.binary.is_some()
            || self.secret.is_some()
            || self.over.is_some();
        selects
            && self.effect.is_some()
            && self.finds.is_none()
            && inherited.when.finds.is_some()
            && Policy::preset("open").is_some_and(|open| open.rule(inherited_name).is_some())
    }

    fn apply(&self, rule: &mut Rule, source: Source) -> Result<()> {
        self.effect.iter().for_each(|effect| rule.set_effect(effect.0));
        set!(rule, self, [approvals], |it| it.0);
        set!(rule, self, [reason, slack_channel], |it| it.0.clone());
        set!(rule, self, [reviewers], |list| Vec::from_iter(list.iter().map(|it| it.0.clone())));
        let (when, paths) = (&mut rule.when, |list| globs(list, Subject::Path, source));
        set!(when, self, [branches], |it| globs(it, Subject::RuleBranch, source)?);
        set!(when, self, [tags], |it| globs(it, Subject::Tag, source)?);
        set!(when, self, [git_notes], |it| globs(it, Subject::Notes, source)?);
        set!(when, self, [paths, link_paths, submodule_paths, except_paths], |it| paths(it)?);
        set!(when, self, [authors, except_authors], |it| globs(it, Subject::Address, source)?);
        set!(when, self, [actions, finds], |list| Vec::from_iter(list.iter().map(|it| it.0)));
        set!(when, self, [protected, own, binary], |it| *it);
        set!(when, self, [larger_than, secret, over], |it| it.0);
        set!(when, self, [added_text, message, except_message], |it| it.0.clone());
        Ok(())
    }
}

/// The defaults of a rule that `policy` does not have yet, or why `table` cannot add the rule.
fn new_rule(policy: &Policy, name: &str, table: &RuleTable) -> std::result::Result<Rule, String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let same = |(other, rule): &(&String, &Rule)| {
        other.replace('_', "-").eq_ignore_ascii_case(&name.replace('_', "-"))
            && !table.stands_apart_from(other, rule)
            && !(table.finds.is_some() && rule.when.finds.is_none())
    };
    Err(if !plain || !(1..=64).contains(&name.len()) {
        format!("the rule name {name:?} must be 1 to 64 letters, digits, `-` or `_`")
    } else if let Some((other, _)) = policy.rules.iter().find(same) {
        format!("the rule `{name}` is spelled almost like another; did you mean `{other}`?")
    } else if name == SIGNED_COMMITS {
        format!("the name `{name}` is taken; set `require_signed_commits` instead")
    } else if policy.rules.len() >= MAX_RULES {
        format!("a policy has at most {MAX_RULES} rules; one rule can list many paths")
    } else if let Some(EffectName(effect)) = table.effect {
        return Ok(Rule::new(
            effect.verdict(),
            format!("The policy's rule `{name}` applies to this push."),
        ));
    } else {
        let hint = lint::similar_rule(policy, name);
        format!(
            "the new rule `{name}` needs `effect = \"ask\"` or `effect = \"deny\"` (or `\"warn\"`){hint}"
        )
    })
}

fn globs(list: &Globs, subject: Subject, source: Source) -> Result<Patterns> {
    let texts = list.get_ref().iter().map(|item| {
        patterns::normalize(&item.get_ref().0, subject)
            .map_err(|fault| source.error(item.span(), fault))
    });
    let patterns = Patterns::new(texts.collect::<Result<_>>()?, subject);
    patterns.map_err(|fault| source.error(list.span(), fault))
}
