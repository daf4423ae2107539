//! jq's equality, and its order of values: null, false, true, numbers, strings, arrays, objects.

use std::cmp::Ordering;

use crate::budget;
use crate::value::{Member, Value, View, same_text};

impl Value<'_> {
    /// Numbers are equal by value, and objects whatever the order of their keys. NaN equals nothing.
    #[inline]
    pub fn equals(&self, other: &Self) -> bool {
        match (self.view(), other.view()) {
            (View::Text(a), View::Text(b)) => {
                budget::spend_on_bytes(a.len());
                same_text(a, b)
            }
            (View::Number(a), View::Number(b)) => a.compare(b).is_eq(),
            (View::Null, View::Null) => true,
            (View::Bool(a), View::Bool(b)) => a == b,
            (View::Array(a), View::Array(b)) => have_equal_items(a, b),
            (View::Object(a), View::Object(b)) => a.len() == b.len() && are_members_of(a, other),
            _ => false,
        }
    }

    /// The order for sorting. It differs from that of `<` only in that NaN equals itself.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self.view(), other.view()) {
            (View::Text(a), View::Text(b)) => {
                budget::spend_on_bytes(a.len());
                a.cmp(b)
            }
            (View::Number(a), View::Number(b)) if a.is_nan() && b.is_nan() => Ordering::Equal,
            (View::Number(a), View::Number(b)) => a.compare(b),
            (View::Array(a), View::Array(b)) => compare_items(a, b),
            (View::Object(a), View::Object(b)) => compare_members(a, b),
            (a, b) => rank(a).cmp(&rank(b)),
        }
    }
}

fn rank(value: View<'_, '_>) -> u8 {
    match value {
        View::Null => 0,
        View::Bool(false) => 1,
        View::Bool(true) => 2,
        View::Number(_) => 3,
        View::Text(_) => 4,
        View::Array(_) => 5,
        View::Object(_) => 6,
    }
}

fn have_equal_items<'a>(a: &[Value<'a>], b: &[Value<'a>]) -> bool {
    budget::descend();
    budget::spend(a.len());
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.equals(b))
}

fn are_members_of<'a>(members: &[Member<'a>], object: &Value<'a>) -> bool {
    budget::descend();
    budget::spend(members.len());
    members
        .iter()
        .all(|member| object.get(member.key).is_some_and(|value| value.equals(&member.value)))
}

fn compare_items<'a>(a: &[Value<'a>], b: &[Value<'a>]) -> Ordering {
    budget::descend();
    for (a, b) in a.iter().zip(b) {
        budget::spend(1);
        let order = a.compare(b);
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len())
}

/// Objects are ordered by their sorted keys, and then by the values of those.
fn compare_members<'a>(a: &[Member<'a>], b: &[Member<'a>]) -> Ordering {
    budget::descend();
    let a = sorted_by_key(a);
    let b = sorted_by_key(b);
    let by_keys = a.iter().map(|member| member.key).cmp(b.iter().map(|member| member.key));
    by_keys.then_with(|| {
        let mut orders = a.iter().zip(&b).map(|(a, b)| a.value.compare(&b.value));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    })
}

fn sorted_by_key<'m, 'a>(members: &'m [Member<'a>]) -> Vec<&'m Member<'a>> {
    budget::spend(4 * members.len());
    let mut sorted: Vec<_> = members.iter().collect();
    sorted.sort_unstable_by_key(|member| member.key);
    sorted
}
