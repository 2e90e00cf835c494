//! A test of one attribute.

use std::borrow::Cow;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use crate::attributes::{Interval, Kind, Kinds, Schema, Term, Value};
use crate::base::{Result, require, require_memory};
use crate::state::State;
use crate::store::{Address, RowSet, TIERS, Tier};

/// Reading one key's record into an index, in the planner's nanoseconds, and testing one key's byte or bit.
const INDEXING: f64 = 100.0;
const TESTING: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    In,
    Above,
    AtLeast,
    Below,
    AtMost,
    Contains,
    Exists,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    name: String,
    operator: Operator,
    /// What a value must be, taken as any one of these kinds.
    wanted: Vec<(Kind, Wanted)>,
    /// One operand for each set of kinds that they compare with.
    examples: Vec<(Kinds, Value)>,
}

#[derive(Clone, Debug)]
enum Wanted {
    /// Ascending.
    OneOf(Vec<Term>),
    Within(Interval),
}

impl Comparison {
    /// Fails with what is wrong with an operand.
    pub fn new(name: String, operator: Operator, operands: Vec<Value>) -> std::result::Result<Self, String> {
        let mut all = Vec::new();
        let mut examples: Vec<(Kinds, Value)> = Vec::new();
        for operand in operands {
            let start = all.len();
            all.extend(readings(&operand, operator));
            let kinds: Kinds = all[start..].iter().map(|reading| reading.0).collect();
            if kinds.is_empty() {
                return Err(refusal(&name, operator, &operand));
            }
            if examples.iter().all(|example| example.0 != kinds) {
                examples.push((kinds, operand));
            }
        }
        all.extend((operator == Operator::Exists).then_some((Kind::Any, Term::PRESENT)));
        all.sort_unstable_by(|a, b| (a.0 as u8, &a.1).cmp(&(b.0 as u8, &b.1)));
        all.dedup();
        let wanted = all.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, Wanted::new(operator, same))).collect();
        Ok(Self { name, operator, wanted, examples })
    }

    /// For values that have exactly one of these terms.
    pub fn among(name: &str, mut terms: Vec<Term>) -> Self {
        terms.sort_unstable();
        let wanted =
            terms.chunk_by(|a, b| a.kind() == b.kind()).map(|same| (same[0].kind(), Wanted::OneOf(same.to_vec())));
        Self { name: name.to_owned(), operator: Operator::In, wanted: wanted.collect(), examples: Vec::new() }
    }

    /// Whether no value could pass.
    pub fn is_void(&self) -> bool {
        self.wanted.is_empty()
    }

    /// If both are bounds on the same attribute, takes on that of `other` too, and returns true.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let kinds = |comparison: &Self| -> Option<Kinds> {
            comparison
                .wanted
                .iter()
                .map(|(kind, wanted)| matches!(wanted, Wanted::Within(_)).then_some(*kind))
                .collect()
        };
        if self.name != other.name || kinds(self).is_none() || kinds(self) != kinds(other) {
            return false;
        }
        for pair in self.wanted.iter_mut().zip(&other.wanted) {
            if let ((_, Wanted::Within(own)), (_, Wanted::Within(more))) = pair {
                tighten(&mut own.0, &more.0, Term::gt);
                tighten(&mut own.1, &more.1, Term::lt);
            }
        }
        true
    }

    /// Fails if no value that the attribute has had could be compared.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        if self.operator == Operator::Exists {
            return Ok(());
        }
        let (_, held) = schema.require(&self.name)?;
        let is_undecided = self.operator == Operator::Contains && held == Kind::Any | Kind::EmptyList;
        let Some((_, operand)) = self.examples.iter().find(|example| example.0.is_disjoint(held)) else {
            return Ok(());
        };
        let advice = match self.operator {
            Operator::Contains if held.is_disjoint(Kind::COLLECTIONS) => "; $contains is for lists",
            Operator::In if !held.is_disjoint(Kind::StringItem | Kind::IntegerItem) => "; use $contains",
            _ if held.contains(Kind::Date) => "; write a date as 2026-01-31 or 2026-01-31T08:30:00Z",
            _ => "",
        };
        require!(
            is_undecided,
            "the attribute {:?} holds {}, which cannot be compared with {}{advice}",
            self.name,
            Kind::describe(held).join(" and "),
            shown(operand)
        );
        Ok(())
    }

    /// The attribute's number with each part of `wanted` that some of its values have had the kind for.
    fn parts<'a>(&'a self, state: &State) -> impl Iterator<Item = (u32, Kind, &'a Wanted)> + use<'a> {
        let (attribute, held) = state.attributes.schema().find(&self.name).unwrap_or_default();
        let parts = self.wanted.iter().filter(move |(kind, _)| held.contains(*kind));
        parts.map(move |(kind, wanted)| (attribute, *kind, wanted))
    }

    pub fn holds(&self, state: &State, address: Address) -> bool {
        self.parts(state).any(|(attribute, kind, wanted)| {
            let value = state.attributes.value(address, attribute);
            value.is_some_and(|value| kind.terms(&value).any(|term| wanted.takes(&term)))
        })
    }

    pub fn rows<'a>(&self, state: &'a State, tier: Tier) -> Result<Cow<'a, RowSet>> {
        let mut sets = Vec::new();
        for (attribute, kind, wanted) in self.parts(state) {
            match wanted {
                Wanted::OneOf(terms) => {
                    let postings = state.attributes.postings(attribute, kind, tier, &state.keys)?;
                    sets.extend(terms.iter().filter_map(|term| postings.rows(term)).map(Cow::Borrowed));
                }
                Wanted::Within(interval) => {
                    require_memory(state.graph.slots() / 8)?;
                    sets.push(Cow::Owned(state.attributes.ranges(attribute, kind, tier, &state.keys)?.rows(interval)));
                }
            }
        }
        Ok(if sets.len() == 1 { sets.swap_remove(0) } else { Cow::Owned(RowSet::union(&sets)) })
    }

    /// About what [`Self::rows`] takes for both tiers.
    pub fn cost(&self, state: &State) -> f64 {
        let cost = |(attribute, kind, wanted): (u32, Kind, &Wanted)| {
            let on = |tier| {
                let column = state.attributes.column(attribute, kind, tier);
                let (is_built, terms) = match wanted {
                    Wanted::OneOf(terms) => (column.has_postings(), terms.len()),
                    Wanted::Within(_) => (column.has_ranges(), 1),
                };
                state.keys.rows(tier).len() as f64 * if is_built { TESTING } else { INDEXING } + INDEXING * terms as f64
            };
            TIERS.map(on).iter().sum::<f64>()
        };
        self.parts(state).map(cost).sum()
    }
}

impl Wanted {
    /// From the readings of one kind, of which an order has only one.
    fn new(operator: Operator, readings: &[(Kind, Term)]) -> Self {
        let term = || readings[0].1.clone();
        match operator {
            Operator::Above => Self::Within((Excluded(term()), Unbounded)),
            Operator::AtLeast => Self::Within((Included(term()), Unbounded)),
            Operator::Below => Self::Within((Unbounded, Excluded(term()))),
            Operator::AtMost => Self::Within((Unbounded, Included(term()))),
            _ => Self::OneOf(readings.iter().map(|reading| reading.1.clone()).collect()),
        }
    }

    fn takes(&self, term: &Term) -> bool {
        match self {
            Self::OneOf(terms) => terms.binary_search(term).is_ok(),
            Self::Within(interval) => interval.contains(term),
        }
    }
}

/// The kinds that an operand compares with, and its term as each.
fn readings(operand: &Value, operator: Operator) -> impl Iterator<Item = (Kind, Term)> + use<> {
    let whole = |value: &Value| Term::of(value).map(|term| (term.kind(), term));
    let [own, other] = match operand {
        Value::Int(number) if !Value::INTEGERS.contains(number) => [None, None],
        _ if operator == Operator::Contains => [Kind::of_item(operand).zip(Term::of(operand)), None],
        Value::Text(text) => {
            let time = || (text.as_bytes().get(2) == Some(&b':')).then(|| text.parse().ok().map(Value::Time))?;
            [whole(operand), Value::parse_date(text).or_else(time).as_ref().and_then(whole)]
        }
        _ => {
            let own = whole(operand);
            [own.clone().filter(|own| own.0 == Kind::Date).map(|own| (Kind::DateString, own.1)), own]
        }
    };
    own.into_iter().chain(other)
}

fn refusal(name: &str, operator: Operator, operand: &Value) -> String {
    let advice = match operand {
        _ if operator == Operator::Contains => "$contains takes one string or integer",
        Value::Null => r#"for a missing value, use {"$exists": false}"#,
        Value::List(_) => "for any of several values use $in, and for a value in a list $contains",
        _ => "give a string, a number of up to 64 bits, a boolean, a date or a time",
    };
    format!("the attribute {name:?} cannot be compared with {}; {advice}", shown(operand))
}

/// A value as an error quotes it.
pub fn shown(value: &Value) -> String {
    const MOST_CHARACTERS: usize = 60;
    let text = if let Value::Text(text) = value { format!("{text:?}") } else { value.to_string() };
    text.char_indices().nth(MOST_CHARACTERS).map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

/// Replaces a bound with `other` if that lets less through.
fn tighten(bound: &mut Bound<Term>, other: &Bound<Term>, is_tighter: fn(&Term, &Term) -> bool) {
    let replace = match (&*bound, other) {
        (_, Unbounded) => false,
        (Unbounded, _) => true,
        (Included(own), Excluded(other)) if own == other => true,
        (Included(own) | Excluded(own), Included(other) | Excluded(other)) => is_tighter(other, own),
    };
    if replace {
        *bound = other.clone();
    }
}
