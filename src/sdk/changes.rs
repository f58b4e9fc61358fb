//! Compares a field of a cloud's resource three ways: what was last sent, what is wanted, and what the cloud has.
//! Only what the blueprint sets is compared, so defaults and what others have added never count.

use serde_json::Value;

use super::Error;
use super::json::{entries, fields, items};
use crate::blueprint::{NodeId, quoted};
use crate::engine::FieldDiff;
use crate::topology::Values;
use crate::topology::python::is_truthy;

/// Whether what a cloud shows, the first, is its way of writing a scalar that was asked for.
pub(crate) type IsSame = fn(&Value, &Value) -> bool;

/// What it takes to change a field. Of several, the last in this order decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    InPlace,
    /// In place, while the machine is stopped.
    Stop,
    /// ctl does not know, and the resource holds data.
    Unknown,
    Replace,
}

/// The values of one field. Null stands for none.
pub(crate) struct Sides<'a> {
    pub sent: &'a Value,
    pub wanted: &'a Value,
    /// `None` if the cloud was not asked, or does not tell.
    pub actual: Option<&'a Value>,
    /// What the cloud showed when `sent` had just been sent, if that was something else.
    pub accepted: Option<&'a Value>,
}

/// A field that is not as wanted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    /// What it is now, as far as the blueprint speaks of it.
    pub from: Value,
    pub cause: Cause,
}

/// Why a field is not as wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Edit,
    /// The blueprint has the same items in another order. That is worth a request, but no stop or replacement.
    Order,
    Drift,
}

impl Sides<'_> {
    pub fn compare(&self, is_same: IsSame) -> Option<Difference> {
        let Sides { sent, wanted, .. } = *self;
        let has = |actual: &Value, asked: &Value| as_asked(actual, asked, is_same) == *asked;
        let from = match (self.actual, self.accepted) {
            (None, _) => sent.clone(),
            (Some(actual), _) if sent.is_null() => as_asked(actual, wanted, is_same),
            (Some(actual), None) => as_asked(actual, sent, is_same),
            (Some(actual), Some(accepted)) => {
                excused(as_asked(actual, sent, is_same), &as_asked(accepted, sent, is_same), sent)
            }
        };
        let cause = if sent == wanted {
            (from != *wanted).then_some(Cause::Drift)
        } else if takes_away(sent, wanted) || !has(self.actual.unwrap_or(sent), wanted) {
            Some(Cause::Edit)
        } else {
            (has(sent, wanted) && is_reordered(sent, wanted)).then_some(Cause::Order)
        }?;
        let is_plain = cause != Cause::Drift && (from == *wanted || sent.is_null() && !is_truthy(&from));
        Some(Difference { from: if is_plain { sent.clone() } else { from }, cause })
    }
}

/// `actual`, cut down to what `asked` speaks of, and spelt as it is. The two are equal if the cloud has what was asked.
pub(crate) fn as_asked(actual: &Value, asked: &Value, is_same: IsSame) -> Value {
    match asked {
        Value::Null => Value::Null,
        Value::Object(fields) if actual.is_object() || actual.is_null() => {
            with_fields_of(fields, |name, asked| as_asked(&actual[name], asked, is_same))
        }
        Value::Array(asked) => items_as_asked(items(actual), asked, is_same).into(),
        // Clouds leave out what is false, zero or empty.
        _ if actual.is_null() && !is_truthy(asked) || is_same(actual, asked) => asked.clone(),
        _ => actual.clone(),
    }
}

/// `sent`, with what the cloud shows of the fields and items that an `unfinished` update was adding. They count as sent,
/// so that they go when the edit is undone. Otherwise they would pass for someone else's.
pub(crate) fn with_additions(sent: &Value, unfinished: &Value, actual: &Value, is_same: IsSame) -> Value {
    let has_arrived = || as_asked(actual, unfinished, is_same) == *unfinished;
    match (sent, unfinished) {
        (Value::Null | Value::Object(_), Value::Object(adding)) => {
            let mut all = fields(sent);
            for (name, value) in adding {
                let value = with_additions(&sent[name], value, &actual[name], is_same);
                all.extend((!value.is_null()).then(|| (name.clone(), value)));
            }
            if all.is_empty() { sent.clone() } else { all.into() }
        }
        (Value::Null, _) if has_arrived() => unfinished.clone(),
        (Value::Array(old), Value::Array(new)) if new.len() > old.len() && has_arrived() => unfinished.clone(),
        _ => sent.clone(),
    }
}

fn with_fields_of(asked: &Values, value_of: impl Fn(&str, &Value) -> Value) -> Value {
    let field = |(name, asked): (&String, &Value)| {
        let value = value_of(name, asked);
        (asked.is_null() || !value.is_null()).then(|| (name.clone(), value))
    };
    asked.iter().filter_map(field).collect()
}

/// Clouds sort many lists, so order does not count.
fn items_as_asked(actual: &[Value], asked: &[Value], is_same: IsSame) -> Vec<Value> {
    let mut unpaired: Vec<_> = actual.iter().collect();
    let mut take = |fits: &dyn Fn(&Value) -> bool| {
        let position = unpaired.iter().position(|item| fits(item))?;
        Some(unpaired.remove(position))
    };
    let exact: Vec<_> = asked.iter().map(|asked| take(&|item| as_asked(item, asked, is_same) == *asked)).collect();
    let mut shown = Vec::new();
    for (asked, exact) in asked.iter().zip(exact) {
        let is_namesake = |item: &Value| ["name", "key"].iter().all(|id| asked[id].is_null() || item[id] == asked[id]);
        shown.extend(exact.or_else(|| take(&is_namesake)).map(|item| as_asked(item, asked, is_same)));
    }
    shown.extend(unpaired.into_iter().cloned());
    shown
}

/// `seen`, with what was `asked` in the place of each part that is still as it was `accepted`.
fn excused(seen: Value, accepted: &Value, asked: &Value) -> Value {
    match (&seen, asked) {
        _ if seen == *accepted => asked.clone(),
        (Value::Object(_), Value::Object(fields)) => {
            with_fields_of(fields, |name, asked| excused(seen[name].clone(), &accepted[name], asked))
        }
        (Value::Array(all), Value::Array(asked)) if all.len() == asked.len() => {
            asked.iter().enumerate().map(|(at, asked)| excused(all[at].clone(), &accepted[at], asked)).collect()
        }
        _ => seen,
    }
}

/// Whether `new` no longer says something that `old` did. The cloud's having `new` then proves nothing.
fn takes_away(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (_, Value::Null) => is_truthy(old),
        (Value::Object(_), _) => entries(old).any(|(name, old)| takes_away(old, &new[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() > new.len() || old.iter().any(|old| new.iter().all(|new| takes_away(old, new)))
        }
        _ => false,
    }
}

fn is_reordered(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Array(old), Value::Array(new)) if old.len() > 1 => old != new,
        (Value::Array(_), _) => is_reordered(&old[0], &new[0]),
        _ => entries(old).any(|(name, old)| is_reordered(old, &new[name])),
    }
}

impl Difference {
    /// For a plan: the values that differ, and what that takes if it is more than a request.
    pub fn shown(&self, field: &str, wanted: &Value, effect: Effect) -> Vec<FieldDiff> {
        let [old, new] = [&self.from, wanted].map(|side| Some(side).filter(|side| !side.is_null()));
        let mut diffs = FieldDiff::between(field, old, new);
        if self.cause == Cause::Drift {
            diffs.push(remark(format!("`{field}` was changed outside ctl")));
        }
        match effect {
            Effect::Stop => diffs.push(remark(format!("`{field}` needs a stop, so the machine is restarted"))),
            Effect::Replace => diffs.push(remark(format!("`{field}` cannot change in place"))),
            Effect::InPlace | Effect::Unknown => {}
        }
        diffs
    }
}

/// A line of a plan that has no values.
pub(crate) fn remark(text: String) -> FieldDiff {
    FieldDiff { path: text, old: None, new: None }
}

/// The error for `fields` whose change has an `effect` that rules out an update of the resource `what`.
pub(crate) fn not_in_place(fields: &[&str], effect: Effect, what: &str, node: &NodeId) -> Error {
    let fields = quoted(fields);
    let message = match effect {
        Effect::Unknown => format!("ctl knows no way to change {fields} of {what} in place"),
        _ => format!("{fields} of {what} cannot change in place"),
    };
    Error::fatal(message).advise(format!("put it back, or make a new one with `ctl install --replace {node}`"))
}

/// The error for a resource that exists, and does not work.
pub(crate) fn broken(error: Error, node: &NodeId) -> Error {
    error.advise(format!("mend it and install again, or make a new one with `ctl install --replace {node}`"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compare(sent: Value, wanted: Value, actual: Value, accepted: Option<Value>) -> Option<(Cause, Value)> {
        let sides = Sides { sent: &sent, wanted: &wanted, actual: Some(&actual), accepted: accepted.as_ref() };
        sides.compare(|actual, asked| actual == asked).map(|found| (found.cause, found.from))
    }

    #[test]
    fn defaults_order_and_what_is_left_out_are_no_drift() {
        let asked = json!({"ports": [80, 443], "off": false, "rules": [{"name": "a"}, {"name": "b", "size": 1}]});
        let actual =
            json!({"ports": [443, 80], "id": 7, "rules": [{"name": "b", "size": 1}, {"name": "a", "size": 9}]});
        assert_eq!(compare(asked.clone(), asked, actual, None), None);
    }

    #[test]
    fn drift_is_found_beside_what_the_cloud_spelt_otherwise() {
        let (asked, accepted) = (json!({"image": "cos", "size": 1}), json!({"image": "COS", "size": 1}));
        assert_eq!(compare(asked.clone(), asked.clone(), accepted.clone(), Some(accepted.clone())), None);
        let found = compare(asked.clone(), asked, json!({"image": "COS", "size": 2}), Some(accepted));
        assert_eq!(found, Some((Cause::Drift, json!({"image": "cos", "size": 2}))));
        let found = compare(json!([1]), json!([1]), json!([2, 1]), None);
        assert_eq!(found, Some((Cause::Drift, json!([1, 2]))));
    }

    #[test]
    fn only_what_an_unfinished_update_added_and_the_cloud_shows_counts_as_sent() {
        let sent = json!({"size": 1, "labels": {"old": "a"}, "pools": [1], "ports": [1]});
        let unfinished = json!({"size": 2, "labels": {"new": "b"}, "pools": [1, 2], "ports": [1, 2], "log": {"on": true}, "tier": 3});
        let actual =
            json!({"size": 2, "labels": {"new": "b", "theirs": "c"}, "pools": [2, 1], "ports": [1], "tier": 3});
        assert_eq!(
            with_additions(&sent, &unfinished, &actual, |actual, asked| actual == asked),
            json!({"size": 1, "labels": {"old": "a", "new": "b"}, "pools": [1, 2], "ports": [1], "tier": 3})
        );
    }

    #[test]
    fn an_edit_needs_nothing_if_the_cloud_has_it_unless_it_takes_something_away() {
        assert_eq!(compare(json!(1), json!(2), json!(2), None), None);
        assert_eq!(compare(json!(1), json!(2), json!(3), None), Some((Cause::Edit, json!(3))));
        let both = json!({"a": 1, "b": 2});
        assert_eq!(compare(both.clone(), json!({"a": 1}), both.clone(), None), Some((Cause::Edit, both)));
        assert_eq!(compare(json!([1, 2]), json!([2, 1]), json!([1, 2]), None), Some((Cause::Order, json!([1, 2]))));
    }
}
