//! Expands a shell word: quotes, variables and command substitutions.

use brush_parser::{
    ast::{Assignment, AssignmentName, AssignmentValue, IoHereDocument},
    word::{Parameter, ParameterExpr, SpecialParameter, WordPiece},
};

use super::{
    Walk,
    shell::{Dialect, Shell},
    syntax,
    variables::SEPARATOR,
};
use crate::signs::ci::text::{self, Choices, UNKNOWN, UNKNOWNS, distinct, unknown};

impl Walk<'_> {
    /// The word's possible values. `SEPARATOR` marks where one falls into several words.
    pub(super) fn expand(&mut self, word: &str, shell: &Shell) -> Choices {
        self.expand_text(word, false, false, shell)
    }

    pub(super) fn document(&mut self, document: &IoHereDocument, shell: &Shell) -> Choices {
        let text = &document.doc.value;
        if document.requires_expansion && self.spend(text.len()) {
            self.expand_text(text, true, true, shell)
        } else {
            vec![text.clone()]
        }
    }

    /// An assignment before a command holds for that command only, so the old values stay possible.
    pub(super) fn assign(
        &mut self,
        assignment: &Assignment,
        is_temporary: bool,
        shell: &mut Shell,
    ) {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let (budget, old) = (&self.files.budget, shell.variables.get(name));
        let mut values = old.clone().filter(|_| assignment.append).unwrap_or(vec![String::new()]);
        match &assignment.value {
            AssignmentValue::Scalar(word) => {
                values = text::concat(
                    &values,
                    &self.expand_text(&word.value, true, false, shell),
                    budget,
                );
            }
            AssignmentValue::Array(items) => {
                for (_, word) in items {
                    let item = self.expand(&word.value, shell);
                    let item = Vec::from_iter(item.iter().map(|it| format!("{it}{SEPARATOR}")));
                    values = text::concat(&values, &item, budget);
                }
            }
        }
        values.extend(old.filter(|_| is_temporary).unwrap_or_default());
        shell.variables.set(name, distinct(values), budget);
    }

    fn expand_text(
        &mut self,
        text: &str,
        is_quoted: bool,
        is_document: bool,
        shell: &Shell,
    ) -> Choices {
        match self.spend(text.len() * 4).then(|| syntax::pieces(text, is_document)) {
            Some(Ok(pieces)) => return self.pieces(pieces, is_quoted, shell),
            // Only a command substitution can run something.
            Some(Err(why)) if text.contains("$(") || text.contains('`') => {
                self.cannot_read(&format!("{why}, from line {}", self.place.number));
            }
            _ => {}
        }
        unknown()
    }

    fn pieces(&mut self, pieces: Vec<WordPiece>, is_quoted: bool, shell: &Shell) -> Choices {
        let split = |values: Choices| match is_quoted {
            true => values,
            false => values.iter().map(|it| it.replace([' ', '\t', '\n'], SEPARATOR)).collect(),
        };
        let mut whole = None::<Choices>;
        for piece in pieces {
            let values = match piece {
                WordPiece::Text(text)
                | WordPiece::SingleQuotedText(text)
                | WordPiece::AnsiCQuotedText(text) => vec![text],
                WordPiece::EscapeSequence(text) => vec![text.chars().skip(1).collect()],
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner.into_iter().map(|it| it.piece).collect(), true, shell)
                }
                WordPiece::ParameterExpansion(expression) => {
                    split(self.parameter(&expression, shell))
                }
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => {
                    let mut subshell = shell.clone();
                    self.script_in(&script, Dialect::Fragment, &mut subshell);
                    split(subshell.output.texts())
                }
                WordPiece::TildeExpansion(_) | WordPiece::ArithmeticExpression(_) => unknown(),
            };
            whole = Some(match whole {
                Some(start) => text::concat(&start, &values, &self.files.budget),
                None if values.iter().all(|it| self.spend(it.len())) => values,
                None => unknown(),
            });
        }
        whole.unwrap_or_else(|| vec![String::new()])
    }

    fn parameter(&mut self, expression: &ParameterExpr, shell: &Shell) -> Choices {
        use ParameterExpr as Expr;
        match expression {
            Expr::Parameter { parameter, indirect: false }
            | Expr::IndicateErrorIfNullOrUnset { parameter, .. } => values(parameter, shell),
            Expr::UseDefaultValues { parameter, default_value, .. }
            | Expr::AssignDefaultValues { parameter, default_value, .. } => {
                let default = default_value.as_deref().unwrap_or_default();
                let mut all = self.expand_text(default, true, false, shell);
                all.extend(values(parameter, shell).into_iter().filter(|it| !it.is_empty()));
                distinct(all)
            }
            Expr::RemoveSmallestSuffixPattern { parameter, pattern: Some(pattern), .. } => {
                let cut = |value: &String| match (pattern.as_str(), value.rsplit_once('/')) {
                    ("/*", Some((folder, _))) => folder.to_owned(),
                    ("/", _) => value.trim_end_matches('/').to_owned(),
                    _ => UNKNOWN.into(),
                };
                distinct(values(parameter, shell).iter().map(cut).collect())
            }
            _ => unknown(),
        }
    }
}

fn values(parameter: &Parameter, shell: &Shell) -> Choices {
    let whole = |name: &str| shell.variables.get_or_unknown(name);
    let item = |name: &str, index: usize| {
        let item = |all: &String| match all.split(SEPARATOR).nth(index) {
            None if all.ends_with(UNKNOWNS) => UNKNOWN.into(),
            item => item.unwrap_or_default().to_owned(),
        };
        whole(name).iter().map(item).collect()
    };
    match parameter {
        Parameter::Positional(0) | Parameter::Special(SpecialParameter::ShellName) => whole("0"),
        Parameter::Positional(number) => item("@", *number as usize - 1),
        Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => whole("@"),
        Parameter::Special(_) => unknown(),
        Parameter::Named(name) | Parameter::NamedWithAllIndices { name, .. } => whole(name),
        Parameter::NamedWithIndex { name, index } => {
            index.parse().map_or_else(|_| unknown(), |index| item(name, index))
        }
    }
}
