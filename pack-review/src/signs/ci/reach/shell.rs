//! Walks a shell script: its lists, branches, loops and functions, down to each simple command.

use std::{collections::BTreeMap, rc::Rc};

use brush_parser::{
    Token,
    ast::{self, AndOr, CompoundCommand, CompoundList},
};

use super::{
    Walk,
    command::{Command, Stream},
    syntax,
    variables::{SEPARATOR, Variables},
};
use crate::signs::ci::text::{distinct, unknown};

/// How many lists of commands may be open at once, across all scripts of a chain.
const MAX_NESTING: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Dialect {
    /// `sh` or `bash`. A script that cannot be parsed is unreadable.
    Posix,
    /// A text that may be a shell script, or a part of one.
    Fragment,
    /// PowerShell or `cmd`, of which only simple commands are read.
    Windows,
}

/// The state of one shell. Its working directory is the variable `PWD`.
#[derive(Clone, Default)]
pub(super) struct Shell {
    pub variables: Variables,
    pub functions: Rc<BTreeMap<String, Rc<Function>>>,
    /// What the latest command wrote.
    pub output: Stream,
    /// The line of its file at which the script starts.
    pub first_line: usize,
}

pub(super) struct Function {
    body: CompoundCommand,
    place: super::Place,
    first_line: usize,
}

impl Walk<'_> {
    /// Follows `text`, which starts at the current line, in a new shell.
    pub(super) fn script(&mut self, text: &str, dialect: Dialect, command: Command) {
        let mut shell = Shell { variables: command.variables.clone(), ..Shell::default() };
        shell.variables.set("PWD", vec![command.folder.to_owned()], &self.files.budget);
        self.script_in(text, dialect, &mut shell);
    }

    pub(super) fn script_in(&mut self, text: &str, dialect: Dialect, shell: &mut Shell) {
        if !self.spend(text.len()) {
            return;
        }
        let (place, first_line) = (self.place.clone(), shell.first_line);
        shell.first_line = place.number;
        let parse = || {
            self.spend(text.len() * 4);
            syntax::program(text).map(Rc::new)
        };
        match (dialect != Dialect::Windows).then(|| self.files.parsed.programs.get(text, parse)) {
            Some(Ok(program)) => {
                program.complete_commands.iter().for_each(|it| self.list(it, shell))
            }
            Some(Err(why)) => {
                if dialect == Dialect::Posix {
                    self.cannot_read(&format!("{why}, from line {}", place.number));
                }
                self.nested(|walk| walk.line_by_line(text, shell));
            }
            None => {
                let text = text
                    .replace('\\', "/")
                    .replace("$env:", "$")
                    .replace("%~dp0", "$PSScriptRoot/");
                self.nested(|walk| walk.line_by_line(&text.replace('`', " "), shell));
            }
        }
        (self.place, shell.first_line) = (place, first_line);
    }

    /// Takes each run of words between operators or braces for a simple command.
    fn line_by_line(&mut self, text: &str, shell: &mut Shell) {
        for (index, line) in text.lines().enumerate() {
            if !self.spend(line.len() * 4) {
                return;
            }
            self.place.number = shell.first_line + index;
            let tokens = syntax::tokens(line).unwrap_or_default();
            let ends = |it: &Token| {
                matches!(it, Token::Operator(..)) || matches!(it.to_str(), "{" | "}" | "=")
            };
            let mut is_redirected = false;
            for run in tokens.split_inclusive(ends) {
                let words = run.iter().filter(|it| !ends(it)).skip(usize::from(is_redirected));
                let words = Vec::from_iter(words.map(|it| self.expand(it.to_str(), shell)));
                self.run_words(&words, &Stream::Unknown, shell);
                is_redirected = run.last().is_some_and(|it| it.to_str().contains(['<', '>']));
            }
        }
    }

    pub(super) fn nested(&mut self, inside: impl FnOnce(&mut Self)) {
        if self.nesting >= MAX_NESTING {
            return self.cannot_read("nests too deep to be followed");
        }
        if self.spend(0) {
            self.nesting += 1;
            inside(self);
            self.nesting -= 1;
        }
    }

    pub(super) fn list(&mut self, list: &CompoundList, shell: &mut Shell) {
        self.nested(|walk| {
            for ast::CompoundListItem(commands, _) in &list.0 {
                walk.pipeline(&commands.first, shell);
                for next in &commands.additional {
                    match next {
                        AndOr::And(next) => walk.pipeline(next, shell),
                        AndOr::Or(next) => {
                            let mut taken = shell.clone();
                            walk.pipeline(next, &mut taken);
                            shell.variables.merge(&taken.variables, &walk.files.budget);
                        }
                    }
                }
            }
        });
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, shell: &mut Shell) {
        shell.output = Stream::Unknown;
        pipeline.seq.iter().for_each(|command| self.shell_command(command, shell));
    }

    fn shell_command(&mut self, command: &ast::Command, shell: &mut Shell) {
        match command {
            _ if !self.spend(0) => {}
            ast::Command::Simple(simple) => self.simple(simple, shell),
            ast::Command::Compound(compound, redirects) => {
                for redirect in redirects.iter().flat_map(|it| &it.0) {
                    self.redirect(redirect, shell);
                }
                self.compound(compound, shell);
            }
            ast::Command::Function(definition) => self.define(definition, shell),
            ast::Command::ExtendedTest(test, _) => self.test(&test.expr, shell),
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr, shell: &mut Shell) {
        use ast::ExtendedTestExpr as Test;
        let mut ahead = vec![test];
        while let Some(test) = ahead.pop() {
            match test {
                Test::And(a, b) | Test::Or(a, b) => ahead.extend([&**a, &**b]),
                Test::Not(inner) | Test::Parenthesized(inner) => ahead.push(inner),
                Test::UnaryTest(_, word) => drop(self.expand(&word.value, shell)),
                Test::BinaryTest(_, a, b) => drop([a, b].map(|it| self.expand(&it.value, shell))),
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, shell: &mut Shell) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, shell),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list, &mut shell.clone()),
            CompoundCommand::ForClause(clause) => {
                let values = match &clause.values {
                    Some(words) => {
                        words.iter().flat_map(|it| self.expand(&it.value, shell)).collect()
                    }
                    None => shell.variables.get_or_unknown("@"),
                };
                let items =
                    values.iter().flat_map(|it| it.split(SEPARATOR)).filter(|it| !it.is_empty());
                let items = distinct(items.map(str::to_owned).collect());
                shell.variables.set(&clause.variable_name, items, &self.files.budget);
                self.list(&clause.body.list, shell);
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand(&clause.value.value, shell);
                self.any_of(clause.cases.iter().filter_map(|case| case.cmd.as_ref()), shell);
            }
            CompoundCommand::IfClause(clause) => {
                let elses = || clause.elses.iter().flatten();
                self.list(&clause.condition, shell);
                elses().flat_map(|it| &it.condition).for_each(|it| self.list(it, shell));
                self.any_of([&clause.then].into_iter().chain(elses().map(|it| &it.body)), shell);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0, shell);
                self.any_of([&clause.1.list], shell);
            }
            CompoundCommand::ArithmeticForClause(clause) => self.list(&clause.body.list, shell),
            CompoundCommand::Coprocess(it) => {
                self.nested(|walk| walk.shell_command(&it.body, shell))
            }
            CompoundCommand::Arithmetic(_) => {}
        }
    }

    /// Follows each branch. Afterwards a variable may have its old value, or that of any branch.
    fn any_of<'l>(
        &mut self,
        branches: impl IntoIterator<Item = &'l CompoundList>,
        shell: &mut Shell,
    ) {
        let mut after = shell.variables.clone();
        for branch in branches {
            let before = shell.variables.clone();
            self.list(branch, shell);
            after.merge(&std::mem::replace(&mut shell.variables, before), &self.files.budget);
        }
        shell.variables = after;
    }

    /// A function is followed where it is defined too, since a trap or a computed name may call it.
    fn define(&mut self, definition: &ast::FunctionDefinition, shell: &mut Shell) {
        let (body, place) = (definition.body.0.clone(), self.place.clone());
        let function = Function { body, place, first_line: shell.first_line };
        // Calls between functions are followed when they are called, not for each definition.
        let mut unbound = Shell { functions: Rc::default(), ..shell.clone() };
        self.call(&function, &unknown(), &mut unbound);
        self.spend(shell.functions.len() * 8);
        Rc::make_mut(&mut shell.functions)
            .insert(definition.fname.value.clone(), Rc::new(function));
    }

    pub(super) fn call(&mut self, function: &Function, arguments: &[String], shell: &mut Shell) {
        let place = std::mem::replace(&mut self.place, function.place.clone());
        let first_line = std::mem::replace(&mut shell.first_line, function.first_line);
        let outer_arguments = shell.variables.get_or_unknown("@");
        shell.variables.set_arguments(arguments, &self.files.budget);
        self.compound(&function.body, shell);
        shell.variables.set("@", outer_arguments, &self.files.budget);
        (self.place, shell.first_line) = (place, first_line);
    }
}
