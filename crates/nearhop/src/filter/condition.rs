//! Conditions on attributes.

use super::clause::Clause;
use super::comparison::{Comparison, Operator};
use super::matches::{Matcher, Remembered};
use crate::attributes::{Schema, Term, Value};
use crate::base::{MAX_COMPARISONS, MAX_DEPTH, MAX_OPERANDS, Result};
use crate::state::State;
use crate::store::{Address, RowSet, TIERS};

/// A condition on the attributes of a key, for a [`Filter`](crate::Filter).
///
/// A missing attribute passes only [`ne`](Self::ne), [`not_in`](Self::not_in) and other negations. A call fails if its
/// condition has a name that no row has had, or a value that cannot be compared with the attribute's. Keep a condition
/// to use it again: it remembers its keys, and follows the index as that changes.
///
/// ```
/// use nearhop::Condition;
///
/// let typed = Condition::all([Condition::eq("tenant", "acme"), !Condition::gt("price", 20)]);
/// let read: Condition = r#"{"tenant": "acme", "$not": {"price": {"$gt": 20}}}"#.parse()?;
/// # Ok::<(), nearhop::Error>(())
/// ```
#[derive(Clone)]
pub struct Condition {
    clause: Clause,
    size: Size,
    remembered: Remembered,
}

#[derive(Clone, Copy, Default)]
struct Size {
    depth: usize,
    comparisons: usize,
    operands: usize,
}

impl Condition {
    fn new(clause: Clause, size: Size) -> Self {
        let limits = [
            (size.depth, MAX_DEPTH, "levels"),
            (size.comparisons, MAX_COMPARISONS, "comparisons"),
            (size.operands, MAX_OPERANDS, "values"),
        ];
        let broken = limits.into_iter().find(|(count, limit, _)| count > limit);
        let clause = broken
            .map_or(clause, |(_, limit, what)| Clause::Invalid(format!("a condition has at most {limit} {what}")));
        Self { clause, size, remembered: Remembered::default() }
    }

    pub(super) fn compare(name: impl Into<String>, operator: Operator, operands: Vec<Value>) -> Self {
        let size = Size { depth: 0, comparisons: 1, operands: operands.len() };
        Self::new(Comparison::new(name.into(), operator, operands).map_or_else(Clause::Invalid, Clause::Compare), size)
    }

    /// The attribute equals the value.
    pub fn eq(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::is_in(name, [value])
    }

    /// It does not, or is missing.
    pub fn ne(name: impl Into<String>, value: impl Into<Value>) -> Self {
        !Self::eq(name, value)
    }

    /// It is greater than the value.
    pub fn gt(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::compare(name, Operator::Above, vec![value.into()])
    }

    /// It is greater or equal.
    pub fn gte(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::compare(name, Operator::AtLeast, vec![value.into()])
    }

    /// It is less than the value.
    pub fn lt(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::compare(name, Operator::Below, vec![value.into()])
    }

    /// It is less or equal.
    pub fn lte(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::compare(name, Operator::AtMost, vec![value.into()])
    }

    /// It equals one of the values.
    pub fn is_in(name: impl Into<String>, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::compare(name, Operator::In, values.into_iter().take(MAX_OPERANDS + 1).map(Into::into).collect())
    }

    /// It equals none of them, or is missing.
    pub fn not_in(name: impl Into<String>, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        !Self::is_in(name, values)
    }

    /// It is a list that holds this string or integer.
    pub fn contains(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::compare(name, Operator::Contains, vec![value.into()])
    }

    /// It has a value. The name need not be one that a row has had.
    pub fn exists(name: impl Into<String>) -> Self {
        Self::compare(name, Operator::Exists, Vec::new())
    }

    /// Every one of the conditions holds.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(conditions, Clause::All, |parts, clause| match clause {
            Clause::All(more) => more.into_iter().for_each(|clause| push_narrowing(parts, clause)),
            clause => push_narrowing(parts, clause),
        })
    }

    /// At least one of them does.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(conditions, Clause::Any, |parts, clause| match clause {
            Clause::Any(mut more) => parts.append(&mut more),
            clause => parts.push(clause),
        })
    }

    fn join(
        conditions: impl IntoIterator<Item = Self>,
        join: fn(Vec<Clause>) -> Clause,
        push: fn(&mut Vec<Clause>, Clause),
    ) -> Self {
        let joined = std::mem::discriminant(&join(Vec::new()));
        let mut parts = Vec::new();
        let mut total = Size::default();
        for Self { clause, size, .. } in conditions {
            total.depth = total.depth.max(size.depth + usize::from(std::mem::discriminant(&clause) != joined));
            total.comparisons += size.comparisons.max(1);
            total.operands += size.operands;
            push(&mut parts, clause);
        }
        match <[_; 1]>::try_from(parts) {
            Ok([only]) => Self::new(only, Size { depth: total.depth - 1, ..total }),
            Err(parts) => Self::new(join(parts), Size { depth: total.depth.max(1), ..total }),
        }
    }

    /// The attribute has none of these terms.
    pub(crate) fn outside(name: &str, terms: Vec<Term>) -> Self {
        !Self::new(Clause::Compare(Comparison::among(name, terms)), Size::default())
    }

    /// Without a `schema`, it finds only the mistakes that are so in any index.
    pub(super) fn check(&self, schema: Option<&Schema>) -> Result<()> {
        self.clause.check(schema)
    }

    /// Whether it is empty, and so holds for any row that there could be.
    pub(super) fn is_vacuous(&self) -> bool {
        self.clause.constant() == Some(true)
    }
}

/// The two ends of a range take one pass together.
fn push_narrowing(parts: &mut Vec<Clause>, clause: Clause) {
    /// They are written near each other.
    const SEARCHED: usize = 8;
    let absorbs = |part: &mut Clause| match (part, &clause) {
        (Clause::Compare(own), Clause::Compare(other)) => own.absorb(other),
        _ => false,
    };
    if !parts.iter_mut().rev().take(SEARCHED).any(absorbs) {
        parts.push(clause);
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        match self.clause {
            Clause::Not(inner) => Self::new(*inner, Size { depth: self.size.depth - 1, ..self.size }),
            clause => Self::new(Clause::Not(Box::new(clause)), Size { depth: self.size.depth + 1, ..self.size }),
        }
    }
}

impl Matcher for Condition {
    fn remembered(&self) -> &Remembered {
        &self.remembered
    }

    fn find_all(&self, state: &State) -> Result<[RowSet; 2]> {
        let rows = |tier| match state.keys.rows(tier).is_empty() {
            true => Ok(RowSet::default()),
            false => self.clause.rows(state, tier).map(std::borrow::Cow::into_owned),
        };
        let [first, copy] = TIERS.map(rows);
        Ok([first?, copy?])
    }

    fn holds(&self, state: &State, address: Address) -> bool {
        self.clause.holds(state, address)
    }

    fn cost(&self, state: &State) -> f64 {
        self.clause.cost(state)
    }
}

impl std::fmt::Debug for Condition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.clause.fmt(formatter)
    }
}
