//! `{mission}` in the patterns of refs, which stands for the mission's name.

use super::{
    Policy,
    patterns::{Patterns, Subject},
    source::{Result, Source},
};

pub(super) const PLACEHOLDER: &str = "{mission}";

impl Policy {
    /// The policy with `name` in the place of each `{mission}`. The name matches only itself.
    pub fn for_mission(&self, name: &str) -> Result<Policy> {
        let literal = |c: char| match c {
            '*' | '?' | '[' | ']' | '{' | '}' | ',' | '\\' => format!("[{c}]"),
            _ => c.to_string(),
        };
        self.with_pattern(&String::from_iter(name.chars().map(literal)))
    }

    /// The policy in which `{mission}` matches the name of any mission.
    pub fn for_any_mission(&self) -> Result<Policy> {
        self.with_pattern("*")
    }

    /// Whether some pattern has `{mission}`, so that the policy differs between missions.
    pub fn names_mission(&self) -> bool {
        let of_rules = self.rules.values().map(|rule| &rule.when);
        let optional = of_rules.flat_map(|it| [&it.branches, &it.tags, &it.git_notes]);
        let lists = optional.chain([&self.git_notes]).flatten();
        lists.chain([&self.branches, &self.protected, &self.tags]).any(has_placeholder)
    }

    fn with_pattern(&self, pattern: &str) -> Result<Policy> {
        let mut policy = self.clone();
        let mut lists = vec![
            (Some(&mut policy.branches), Subject::Branch),
            (Some(&mut policy.protected), Subject::Branch),
            (Some(&mut policy.tags), Subject::Tag),
            (policy.git_notes.as_mut(), Subject::Notes),
        ];
        for when in policy.rules.values_mut().map(|rule| &mut rule.when) {
            lists.push((when.branches.as_mut(), Subject::RuleBranch));
            lists.push((when.tags.as_mut(), Subject::Tag));
            lists.push((when.git_notes.as_mut(), Subject::Notes));
        }
        for (list, subject) in lists {
            let Some(list) = list.filter(|list| has_placeholder(list)) else { continue };
            let texts = list.texts().iter().map(|text| substituted(text, pattern)).collect();
            *list = Patterns::new(texts, subject)
                .map_err(|fault| Source { file: None, text: "" }.error(None, fault))?;
        }
        Ok(policy)
    }
}

/// Whether a pattern has something like `{Mission}`, `${mission}` or `{{mission}}`.
pub(super) fn is_misspelt_in(pattern: &str) -> bool {
    let loose = pattern.to_lowercase().replace(' ', "");
    loose.matches(PLACEHOLDER).count() != pattern.matches(PLACEHOLDER).count()
        || ["${mission}", "{{mission}}"].iter().any(|form| pattern.contains(form))
}

fn has_placeholder(list: &Patterns) -> bool {
    list.texts().iter().any(|text| text.contains(PLACEHOLDER))
}

/// Leaves a class such as `[{mission}]` alone: there, a name's `-` would make a range.
fn substituted(text: &str, pattern: &str) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('[') {
        // A `]` that comes first in a class is one of its characters.
        let first = start + if rest[start + 1..].starts_with(['!', '^']) { 2 } else { 1 };
        let close = rest[first..].char_indices().skip(1).find(|(_, c)| *c == ']');
        let end = close.map_or(rest.len(), |(at, _)| first + at + 1);
        done += &rest[..start].replace(PLACEHOLDER, pattern);
        done += &rest[start..end];
        rest = &rest[end..];
    }
    done + &rest.replace(PLACEHOLDER, pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_placeholder_gets_a_warning() {
        let warnings = |name: &str| {
            let text = format!("extends = 'guarded'\nbranches = ['agent/{name}/**']");
            Policy::parse_and_lint(&text).unwrap().1.len()
        };
        assert_eq!(
            ["{mission}", "{Mission}", "${mission}", "{{mission}}"].map(warnings),
            [0, 1, 1, 1]
        );
    }

    #[test]
    fn the_name_is_text_and_other_braces_stay_a_choice() {
        for (pattern, name, branch, expected) in [
            ("agent/{mission}/**", "run-1", "agent/run-1/fix", true),
            ("agent/{mission}/**", "run-1", "agent/run-2/fix", false),
            ("agent/{mission}/**", "run-1", "agent/mission/fix", false),
            ("agent/{mission}", "v1.2", "agent/v1x2", false),
            ("agent/{mission}", "*", "agent/other", false),
            ("agent/{mission}", "{a,b}", "agent/a", false),
            ("agent/{mission}", "[a]\\", "agent/[a]\\", true),
            ("{fix,{mission}}/*", "a,b", "a/x", false),
            ("{fix,{mission}}/*", "run-1", "run-1/x", true),
            ("{mission,task}/*", "run-1", "mission/x", true),
            ("{mission,task}/*", "run-1", "run-1/x", false),
            ("[{mission}]", "a-z", "b", false),
            ("[]x]/{mission}", "run-1", "x/run-1", true),
        ] {
            let policy = Policy::parse(&format!("branches = ['{pattern}']")).unwrap();
            let allowed = policy
                .for_mission(name)
                .unwrap()
                .may_push(&format!("refs/heads/{branch}"), Some("main"));
            assert_eq!(allowed, expected, "{pattern} for {name} on {branch}");
        }
    }

    #[test]
    fn tags_and_the_conditions_of_rules_have_it_too() {
        let text = "tags = ['{mission}-*']\n[rules.own]\neffect = 'ask'\nbranches = ['{mission}']";
        let policy = Policy::parse(text).unwrap();
        let bound = policy.for_mission("m").unwrap();
        assert!(bound.may_push("refs/tags/m-1", None) && !bound.may_push("refs/tags/n-1", None));
        assert_eq!((policy.names_mission(), bound.names_mission()), (true, false));
        assert!(policy.for_any_mission().unwrap().may_push("refs/tags/n-1", None));
    }
}
