//! A shell's simple commands: their assignments and redirections, and those that change the shell.

use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item};

use super::{
    Walk,
    address::join,
    command::{Command, Stream},
    shell::{Dialect, Shell},
    variables::{SEPARATOR, Variables},
};
use crate::signs::ci::text::{Choices, UNKNOWNS, distinct, pairs, unknown};

impl Walk<'_> {
    pub(super) fn simple(&mut self, simple: &ast::SimpleCommand, shell: &mut Shell) {
        let prefix = simple.prefix.iter().flat_map(|it| &it.0);
        let assigned = prefix.clone().find_map(|item| match item {
            Item::AssignmentWord(_, word) => Some(word),
            _ => None,
        });
        if let Some(location) =
            simple.word_or_name.as_ref().or(assigned).and_then(|it| it.loc.as_ref())
        {
            self.place.number = (shell.first_line + location.start.line).saturating_sub(1);
        }
        let name = simple.word_or_name.as_ref().map(|word| word.value.as_str());
        let declares =
            matches!(name, Some("export" | "local" | "readonly" | "declare" | "typeset"));
        let mut words = Vec::from_iter(name.map(|name| self.expand(name, shell)));
        let mut outputs = Vec::new();
        let suffix = simple.suffix.iter().flat_map(|it| &it.0).map(|item| (item, declares));
        for (item, assigns) in prefix.map(|item| (item, true)).chain(suffix) {
            match item {
                Item::AssignmentWord(assignment, _) if assigns => {
                    self.assign(assignment, name.is_some() && !declares, shell);
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.push(self.expand(&word.value, shell));
                }
                Item::IoRedirect(redirect) => outputs.extend(self.redirect(redirect, shell)),
                Item::ProcessSubstitution(_, inner) => {
                    self.list(&inner.list, &mut shell.clone());
                    words.push(unknown());
                }
            }
        }
        let input = std::mem::take(&mut shell.output);
        self.run_words(&words, &input, shell);
        outputs.iter().for_each(|target| self.write_to(target, &shell.output));
    }

    /// Puts what the redirection reads into `shell.output`, and returns the files that it writes.
    pub(super) fn redirect(&mut self, redirect: &ast::IoRedirect, shell: &mut Shell) -> Choices {
        use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};
        shell.output = match redirect {
            IoRedirect::File(_, Kind::Read, Target::Filename(word)) => {
                Stream::Files(self.expand(&word.value, shell))
            }
            IoRedirect::File(_, _, Target::Filename(word)) => {
                return self.expand(&word.value, shell);
            }
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, inner)) => {
                let mut subshell = shell.clone();
                self.list(&inner.list, &mut subshell);
                subshell.output
            }
            IoRedirect::HereDocument(_, document) => Stream::Text(self.document(document, shell)),
            IoRedirect::HereString(_, word) => Stream::Text(self.expand(&word.value, shell)),
            _ => return Vec::new(),
        };
        Vec::new()
    }

    /// Runs a command for the combinations of its words' values and the working directories.
    pub(super) fn run_words(&mut self, words: &[Choices], input: &Stream, shell: &mut Shell) {
        let mut lines = vec![Vec::new()];
        for choices in words {
            if let [only] = &choices[..] {
                let affordable = lines.iter_mut().take_while(|_| self.spend(only.len()));
                affordable.for_each(|line: &mut Vec<&str>| line.push(only));
            } else {
                let choices = Vec::from_iter(choices.iter().map(String::as_str));
                lines = pairs(&lines, &choices)
                    .into_iter()
                    .take_while(|(line, _)| self.spend(line.len() * 16))
                    .map(|(line, word)| [line, &[*word][..]].concat())
                    .collect();
            }
        }
        let (folders, before) = (shell.variables.get_or_unknown("PWD"), shell.variables.clone());
        let (mut after, mut output) = (None::<Variables>, Stream::Unknown);
        for (folder, line) in pairs(&folders, &lines) {
            let fields = line.iter().flat_map(|word| word.split(SEPARATOR));
            let words = Vec::from_iter(fields.filter(|it| !it.is_empty()).map(str::to_owned));
            if !self.spend(folder.len() + words.iter().map(|it| 16 + it.len()).sum::<usize>()) {
                return;
            }
            shell.variables = before.clone();
            self.run_in_shell(Command { words: &words, folder, variables: &before, input }, shell);
            output.add(std::mem::take(&mut shell.output));
            after
                .get_or_insert_with(|| shell.variables.clone())
                .merge(&shell.variables, &self.files.budget);
        }
        (shell.variables, shell.output) = (after.unwrap_or(before), output);
    }

    /// Runs a function, or a command that changes the shell itself, or else a program.
    fn run_in_shell(&mut self, command: Command, shell: &mut Shell) {
        let Some((name, arguments)) = command.words.split_first() else { return };
        let budget = &self.files.budget;
        if let Some(function) = shell.functions.get(name).cloned() {
            // Without itself in the table, a function cannot recurse.
            let functions = shell.functions.clone();
            budget.spend(functions.len() * 8);
            Rc::make_mut(&mut shell.functions).remove(name);
            self.call(&function, arguments, shell);
            shell.functions = functions;
            return;
        }
        let operand = arguments.iter().find(|it| *it == "-" || !it.starts_with('-'));
        match (name.as_str(), operand.map(String::as_str)) {
            ("popd" | "Pop-Location", _) | ("cd", Some("-")) => {
                let saved = if name == "cd" { "OLDPWD" } else { "DIRSTACK" };
                let folders =
                    shell.variables.get(saved).unwrap_or_else(|| vec![command.folder.to_owned()]);
                shell.variables.set("PWD", folders, budget);
            }
            ("cd" | "pushd" | "Set-Location" | "Push-Location", target) => {
                let mut saved = vec![command.folder.to_owned()];
                shell.variables.set("OLDPWD", saved.clone(), budget);
                if name.to_lowercase().starts_with("push") {
                    saved.extend(shell.variables.get("DIRSTACK").unwrap_or_default());
                    shell.variables.set("DIRSTACK", distinct(saved), budget);
                }
                let folders = self.folders(command.folder, target.unwrap_or("~"));
                shell.variables.set("PWD", folders, budget);
            }
            ("source" | ".", Some(file)) => self.source(file, command, shell),
            ("eval", _) => self.script_in(&arguments.join(" "), Dialect::Fragment, shell),
            ("trap", Some(action)) => self.script_in(action, Dialect::Fragment, &mut shell.clone()),
            ("shift", _) => {
                let rest =
                    |all: &String| all.split_once(SEPARATOR).map_or("", |it| it.1).to_owned();
                let all = shell.variables.get_or_unknown("@");
                let shifted = all
                    .iter()
                    .map(|it| if it.starts_with(UNKNOWNS) { it.clone() } else { rest(it) });
                shell.variables.set("@", distinct(shifted.collect()), budget);
            }
            ("read", Some(variable)) => {
                shell.variables.set(variable, command.input.texts(), budget)
            }
            _ => shell.output = self.command(command),
        }
    }

    /// The working directories that a change to `target` may give.
    pub(super) fn folders(&self, current: &str, target: &str) -> Choices {
        let address = join(current, target);
        let existing = self.matching(&address).into_iter().map(|file| file.named);
        let unchanged = target.chars().all(|it| UNKNOWNS.contains(&it)).then(|| current.to_owned());
        distinct(existing.chain(unchanged).chain([address.clone()]).collect())
    }
}
