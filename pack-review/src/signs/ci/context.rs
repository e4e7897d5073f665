//! Evaluates `${{ }}` expressions and `if:` conditions, as far as the files decide them.

use std::{collections::BTreeMap, rc::Rc};

use github_actions_expressions::{
    Expr,
    call::{Call, Function},
    literal::Literal,
    op::{BinExpr, BinOp},
};

use super::{
    events::Event,
    files::Budget,
    text::{self, Choices, pairs},
    value::{Comparer, Value},
};
use crate::workflow::{expressions::split_first, platform::Platform, yaml::Node};

/// GitHub's own limit on an expression's length.
const MAX_EXPRESSION: usize = 21_000;
/// The runner's workspace, which checkouts are placed in.
pub(super) const WORKSPACE: &str = "/runner/workspace";
pub(super) const TEMP: &str = "/runner/temp";

/// The possible values of each name, such as `matrix.os`, in lower case.
type Names = BTreeMap<String, Rc<[Value]>>;

#[derive(Clone)]
pub(super) struct Context<'a> {
    pub platform: &'static Platform,
    /// `None` stands for any event at all.
    pub event: Option<Event<'a>>,
    pub budget: &'a Budget,
    names: Rc<Names>,
}

impl<'a> Context<'a> {
    pub fn new(platform: &'static Platform, event: Option<Event<'a>>, budget: &'a Budget) -> Self {
        Self { platform, event, budget, names: Rc::default() }
    }

    pub fn set(&mut self, name: &str, values: Vec<Value>) {
        if Rc::strong_count(&self.names) > 1 {
            self.budget.spend(self.names.len() * 32);
        }
        Rc::make_mut(&mut self.names).insert(name.to_lowercase(), values.into());
    }

    /// Removes the names that start with `prefix`.
    pub fn forget(&mut self, prefix: &str) {
        self.budget.spend(self.names.len() * 32);
        Rc::make_mut(&mut self.names).retain(|name, _| !name.starts_with(prefix));
    }

    /// The context of a called workflow or action, which declares `inputs` and is given `with`.
    pub fn with_inputs(&self, declared: Option<&Node>, with: Option<&Node>) -> Self {
        let mut called = self.clone();
        called.forget("inputs.");
        let declared =
            BTreeMap::from_iter(entries(declared).map(|(name, it)| (name.to_lowercase(), it)));
        let defaults = declared.iter().filter_map(|(name, it)| Some((&**name, it.get("default")?)));
        for (name, given) in defaults.chain(entries(with)) {
            let kind = declared.get(&name.to_lowercase()).and_then(|it| it.text_of("type"));
            let typed = |it: Value| if kind == Some("boolean") { it.typed() } else { it };
            let values = self.values(given.text().unwrap_or_default());
            called.set(&format!("inputs.{name}"), values.into_iter().map(typed).collect());
        }
        called
    }

    /// Whether the `if:` of a job or step can be true.
    pub fn may_run(&self, job_or_step: &Node) -> bool {
        let Some(condition) = job_or_step.text_of("if").filter(|it| !it.trim().is_empty()) else {
            return true;
        };
        // An earlier step may have changed the environment.
        let mut context = self.clone();
        context.forget("env.");
        let values = match split_first(condition) {
            Some(_) => context.values(condition),
            None => context.evaluate(condition),
        };
        values.iter().any(|value| value.truth() != Some(false))
    }

    /// The possible values of a scalar. One that is a single expression keeps that one's type.
    pub fn values(&self, scalar: &str) -> Vec<Value> {
        match split_first(scalar.trim()) {
            Some(("", source, "")) => self.evaluate(source),
            _ => self.texts(scalar).into_iter().map(Value::Text).collect(),
        }
    }

    /// The scalar with its expressions replaced by their possible values.
    pub fn texts(&self, scalar: &str) -> Choices {
        let (mut texts, mut rest) = (vec![String::new()], scalar);
        while let Some((before, source, after)) = split_first(rest) {
            let values = self.evaluate(source);
            let parts = Vec::from_iter(values.iter().map(|it| format!("{before}{}", it.text())));
            (texts, rest) = (text::concat(&texts, &parts, self.budget), after);
        }
        text::concat(&texts, &[rest.to_owned()], self.budget)
    }

    fn evaluate(&self, source: &str) -> Vec<Value> {
        let fits = source.len() <= MAX_EXPRESSION && self.budget.spend(source.len() * 4);
        let parsed = fits.then(|| Expr::parse(source).ok()).flatten();
        parsed.map_or_else(|| vec![Value::unknown()], |expression| self.expression(&expression))
    }

    fn expression(&self, expression: &Expr) -> Vec<Value> {
        let mut values = match expression {
            Expr::Literal(Literal::String(text)) => vec![Value::Text(text.to_string())],
            Expr::Literal(Literal::Boolean(truth)) => vec![Value::Bool(*truth)],
            Expr::Literal(Literal::Null) => vec![Value::Text(String::new())],
            Expr::Context(name) => name
                .as_pattern()
                .map(|it| self.look_up(&self.platform.with_github_context(&it.to_lowercase())))
                .unwrap_or_default(),
            Expr::UnExpr { expr, .. } => {
                booleans(self.expression(expr).iter().map(|it| it.truth().map(|truth| !truth)))
            }
            Expr::BinExpr(binary) => self.binary(binary),
            Expr::Call(call) => self.call(call),
            _ => Vec::new(),
        };
        values.sort();
        values.dedup();
        let is_affordable = values.iter().all(|value| self.budget.spend(value.size()));
        if values.is_empty() || !is_affordable { vec![Value::unknown()] } else { values }
    }

    /// Empty where the value is unknown.
    fn look_up(&self, name: &str) -> Vec<Value> {
        if let Some(values) = self.names.get(name) {
            return values.to_vec();
        }
        Vec::from_iter(match (name.split_once('.'), &self.event) {
            (Some(("github", "workspace")), _) => Some(Value::Text(WORKSPACE.to_owned())),
            (Some(("runner", "temp" | "tool_cache")), _) => Some(Value::Text(TEMP.to_owned())),
            (Some(("github", key)), Some(event)) => event.github(key),
            (Some(("inputs", _)), Some(_)) => Some(Value::Text(String::new())),
            _ => None,
        })
    }

    fn binary(&self, BinExpr { lhs, op, rhs }: &BinExpr) -> Vec<Value> {
        let deciding = match op {
            BinOp::And => false,
            BinOp::Or => true,
            BinOp::Eq => return self.compare(lhs, rhs, |it, a, b| it.equals(a, b)),
            BinOp::Neq => return self.compare(lhs, rhs, |it, a, b| Some(!it.equals(a, b)?)),
            _ => return booleans([None]),
        };
        let left = self.expression(lhs);
        let goes_on = left.iter().any(|value| value.truth() != Some(deciding));
        let results = left.into_iter().filter_map(|value| match value.truth() {
            None if !deciding => Some(Value::Text(String::new())),
            None => Some(value),
            Some(truth) => (truth == deciding).then_some(value),
        });
        results.chain(if goes_on { self.expression(rhs) } else { Vec::new() }).collect()
    }

    fn compare(
        &self,
        left: &Expr,
        right: &Expr,
        test: fn(&Comparer, &Value, &Value) -> Option<bool>,
    ) -> Vec<Value> {
        let branches = self.event.as_ref().map(|event| &*event.branches);
        let comparer = Comparer { branches, budget: self.budget };
        let (left, right) = (self.expression(left), self.expression(right));
        let pairs = pairs(&left, &right);
        let untried = (pairs.len() < left.len() * right.len()).then_some(None);
        let results = pairs.into_iter().map(|(a, b)| {
            self.budget.spend(a.size() + b.size()).then(|| test(&comparer, a, b)).flatten()
        });
        booleans(results.chain(untried))
    }

    fn call(&self, Call { func, args }: &Call) -> Vec<Value> {
        match (func, &args[..]) {
            (Function::Contains, [a, b]) => self.compare(a, b, |it, a, b| it.contains(a, b)),
            (Function::StartsWith, [a, b]) => self.compare(a, b, |it, a, b| it.starts_with(a, b)),
            (Function::EndsWith, [a, b]) => self.compare(a, b, |it, a, b| it.ends_with(a, b)),
            (Function::Success, _) => self.look_up("success()"),
            (Function::FromJSON, [json]) => {
                let parse = |json: &Value| serde_json::from_str(&json.text()).ok();
                let value = |json: &Value| parse(json).map_or(Value::unknown(), Value::from_json);
                self.expression(json).iter().map(value).collect()
            }
            (Function::Format, [template, arguments @ ..]) => {
                let mut values = self.expression(template);
                for (index, argument) in arguments.iter().enumerate() {
                    values =
                        self.fill(&values, &format!("{{{index}}}"), &self.expression(argument));
                }
                values
            }
            _ => Vec::new(),
        }
    }

    fn fill(&self, templates: &[Value], placeholder: &str, values: &[Value]) -> Vec<Value> {
        let filled = pairs(templates, values).into_iter().map_while(|(template, value)| {
            let (template, value) = (template.text(), value.text());
            let size = template.len() + template.matches(placeholder).count() * value.len();
            self.budget.spend(size).then(|| Value::Text(template.replace(placeholder, &value)))
        });
        filled.collect()
    }
}

/// The entries of a mapping that may be absent.
pub(super) fn entries(mapping: Option<&Node>) -> impl Iterator<Item = (&str, &Node)> {
    mapping.into_iter().flat_map(Node::entries)
}

/// An undecided result gives both `true` and `false`.
fn booleans(results: impl IntoIterator<Item = Option<bool>>) -> Vec<Value> {
    let both = results.into_iter().flat_map(|it| [it.unwrap_or(true), it.unwrap_or(false)]);
    both.map(Value::Bool).collect()
}
