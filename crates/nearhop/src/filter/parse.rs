//! Conditions as JSON, in the form that Chroma and Pinecone take.

use std::str::FromStr;

use super::comparison::shown;
use super::condition::Condition;
use crate::attributes::Value;
use crate::base::{Error, MAX_DEPTH, Result, require};

const OPERATORS: &str = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $contains, $exists and $not";

/// Reads JSON such as `{"tenant": "acme", "day": {"$gte": "2026-01-01"}}`.
impl FromStr for Condition {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        let value = serde_json::from_str::<Value>(json);
        value.map_err(|error| Error::Invalid(format!("the condition is not JSON: {error}")))?.try_into()
    }
}

/// Reads the same from an object, whose values may also be dates.
impl TryFrom<Value> for Condition {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        let condition = read(value, 0)?;
        condition.check(None).map(|()| condition)
    }
}

fn deeper(depth: usize) -> Result<usize> {
    require!(depth <= MAX_DEPTH, "a condition has at most {MAX_DEPTH} levels");
    Ok(depth + 1)
}

fn read(value: Value, depth: usize) -> Result<Condition> {
    let depth = deeper(depth)?;
    let Value::Object(entries) = value else {
        return Err(Error::Invalid(format!(r#"a condition is like {{"tenant": "acme"}}, not {}"#, shown(&value))));
    };
    let each = |operator: &str, value| -> Result<Vec<_>> {
        list(operator, value)?.into_iter().map(|part| read(part, depth)).collect()
    };
    let entry = |(name, value): (String, Value)| match name.as_str() {
        "$and" => each(&name, value).map(Condition::all),
        "$or" => each(&name, value).map(Condition::any),
        "$not" => read(value, depth).map(|inner| !inner),
        _ if name.starts_with('$') => {
            Err(Error::Invalid(format!("{name:?} is not an attribute's name, nor one of $and, $or and $not")))
        }
        _ => read_tests(&name, value, depth),
    };
    Ok(Condition::all(entries.into_iter().map(entry).collect::<Result<Vec<_>>>()?))
}

/// What stands after an attribute's name.
fn read_tests(name: &str, value: Value, depth: usize) -> Result<Condition> {
    let Value::Object(tests) = value else { return Ok(Condition::eq(name, value)) };
    require!(!tests.is_empty(), "the condition on {name:?} is empty");
    let test = |(operator, operand): (String, Value)| {
        Ok(match operator.as_str() {
            "$eq" => Condition::eq(name, operand),
            "$ne" => Condition::ne(name, operand),
            "$gt" => Condition::gt(name, operand),
            "$gte" => Condition::gte(name, operand),
            "$lt" => Condition::lt(name, operand),
            "$lte" => Condition::lte(name, operand),
            "$in" => Condition::is_in(name, list(&operator, operand)?),
            "$nin" => Condition::not_in(name, list(&operator, operand)?),
            "$contains" => Condition::contains(name, operand),
            "$exists" if operand == Value::Bool(true) => Condition::exists(name),
            "$exists" if operand == Value::Bool(false) => !Condition::exists(name),
            "$exists" => return Err(Error::Invalid(format!("$exists takes true or false, not {}", shown(&operand)))),
            "$not" => !read_tests(name, operand, deeper(depth)?)?,
            _ => return Err(Error::Invalid(format!("{operator:?} is not an operator; they are {OPERATORS}"))),
        })
    };
    Ok(Condition::all(tests.into_iter().map(test).collect::<Result<Vec<_>>>()?))
}

fn list(operator: &str, value: Value) -> Result<Vec<Value>> {
    match value {
        Value::List(items) => Ok(items),
        other => Err(Error::Invalid(format!("{operator} takes a list, not {}", shown(&other)))),
    }
}
