//! The expanded form of a policy, in which missions store it.

use toml::Value;

use super::{Policy, Rule, patterns::Patterns};

const LINE_WIDTH: usize = 100;

impl Policy {
    /// The policy with everything spelled out and no `extends`. [`Policy::parse`] reads it back unchanged.
    pub fn to_toml(&self) -> String {
        let mut out = Writer::default();
        out.text("mode", self.mode.as_str());
        out.list("branches", self.branches.texts());
        out.list("tags", self.tags.texts());
        out.list("protected", self.protected.texts());
        match self.hold_for.as_nanos() % 3_600_000_000_000 {
            0 => out.text("hold_for", &format!("{}h", self.hold_for.as_secs() / 3600)),
            _ => out.text("hold_for", &humantime::format_duration(self.hold_for).to_string()),
        }
        out.text("hold_at", self.hold_at.as_str());
        out.bare("lfs", Some(self.lfs));
        out.bare("require_signed_push", Some(self.require_signed_push));
        out.bare("require_signed_commits", Some(self.require_signed_commits));
        out.bare("creator_may_approve", Some(self.creator_may_approve));

        let limits = self.limits;
        out.0 += "\n[limits]\n";
        out.bare("commits", Some(limits.commits));
        out.bare("paths", Some(limits.paths));
        out.size("file_size", Some(limits.file_size));
        out.size("pack_size", limits.pack_size);
        out.bare("pushes_per_minute", Some(limits.pushes_per_minute));
        out.bare("pushes_per_day", Some(limits.pushes_per_day));
        out.size("lfs_file_size", Some(limits.lfs_file_size));
        out.size("lfs_bytes_per_day", Some(limits.lfs_bytes_per_day));

        self.rules().for_each(|(name, rule)| out.rule(name, rule));
        out.0
    }
}

/// A TOML string on one line, in which nothing is invisible or could steer a terminal.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    if text.chars().all(is_plain) {
        return Value::from(text).to_string();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_plain(c) => c.to_string(),
        ..='\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

#[derive(Default)]
struct Writer(String);

impl Writer {
    fn rule(&mut self, name: &str, rule: &Rule) {
        self.0 += &format!("\n[rules.{name}]\n");
        self.text("effect", rule.effect.as_str());
        self.text("reason", &rule.reason);
        if !rule.reviewers.is_empty() {
            self.list("reviewers", &rule.reviewers);
        }
        self.bare("approvals", Some(rule.approvals));
        rule.slack_channel.iter().for_each(|channel| self.text("slack_channel", channel));

        let when = &rule.when;
        self.patterns("branches", &when.branches);
        self.patterns("tags", &when.tags);
        if let Some(actions) = &when.actions {
            self.list("actions", &Vec::from_iter(actions.iter().map(|action| action.as_str())));
        }
        self.bare("protected", when.protected);
        self.bare("own", when.own);
        self.patterns("paths", &when.paths);
        self.patterns("link_paths", &when.link_paths);
        self.patterns("submodule_paths", &when.submodule_paths);
        self.patterns("except_paths", &when.except_paths);
        self.size("larger_than", when.larger_than);
        self.bare("binary", when.binary);
        self.bare("secret", when.secret.then_some(true));
        let regexes = [
            ("added_text", &when.added_text),
            ("message", &when.message),
            ("except_message", &when.except_message),
        ];
        for (key, regex) in regexes {
            regex.iter().for_each(|regex| self.text(key, regex.as_str()));
        }
        self.patterns("authors", &when.authors);
        self.patterns("except_authors", &when.except_authors);
        if let Some(over) = when.over {
            let counts = [("paths", over.paths), ("commits", over.commits)];
            let counts = Vec::from_iter(
                counts.into_iter().filter_map(|(key, most)| Some(format!("{key} = {}", most?))),
            );
            self.bare("over", Some(format!("{{ {} }}", counts.join(", "))));
        }
    }

    fn bare(&mut self, key: &str, value: Option<impl std::fmt::Display>) {
        self.0.extend(value.map(|value| format!("{key} = {value}\n")));
    }

    fn text(&mut self, key: &str, text: &str) {
        self.bare(key, Some(quoted(text)));
    }

    /// In the largest unit that keeps it exact.
    fn size(&mut self, key: &str, bytes: Option<u64>) {
        let Some(bytes) = bytes else { return };
        let units = [
            ("GiB", 1 << 30),
            ("MiB", 1 << 20),
            ("GB", 1_000_000_000),
            ("MB", 1_000_000),
            ("KiB", 1 << 10),
        ];
        match units.into_iter().find(|(_, unit)| bytes.is_multiple_of(*unit)) {
            Some((name, unit)) => self.text(key, &format!("{}{name}", bytes / unit)),
            None => self.bare(key, Some(bytes)),
        }
    }

    fn patterns(&mut self, key: &str, patterns: &Option<Patterns>) {
        patterns.iter().for_each(|patterns| self.list(key, patterns.texts()));
    }

    fn list(&mut self, key: &str, items: &[impl AsRef<str>]) {
        let items = Vec::from_iter(items.iter().map(|item| quoted(item.as_ref())));
        let line = format!("[{}]", items.join(", "));
        let fits = key.len() + line.len() <= LINE_WIDTH;
        self.bare(
            key,
            Some(if fits { line } else { format!("[\n    {},\n]", items.join(",\n    ")) }),
        );
    }
}
