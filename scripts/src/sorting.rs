//! Putting lists in order. Rhai's own `sort` takes a decimal answer, such as `a.length - b.length`, to mean "equal".

use std::cmp::Ordering;

use rhai::{Array, Dynamic, Engine, FnPtr, FuncRegistration, NativeCallContext};

use crate::engine::{Outcome, number};
use crate::records::describe;

type Test = fn(Ordering) -> bool;

pub fn register(engine: &mut Engine) {
    // Rhai then refuses to call it on a constant.
    let changing = |name: &str| FuncRegistration::new(name).with_purity(false);
    for name in ["sort", "sort_by"] {
        changing(name).register_into_engine(engine, |call: NativeCallContext, list: &mut Array, compare: FnPtr| {
            sorted(&call, list, &compare).map(|sorted| *list = sorted)
        });
    }
    for name in ["order", "order_by"] {
        engine.register_fn(name, |call: NativeCallContext, list: &mut Array, compare: FnPtr| {
            sorted(&call, list, &compare)
        });
    }
    changing("sort_by_key").register_into_engine(engine, sort_by_key);
    let operators: [(&str, Test); 4] =
        [("<", Ordering::is_lt), ("<=", Ordering::is_le), (">", Ordering::is_gt), (">=", Ordering::is_ge)];
    for (operator, holds) in operators {
        engine.register_fn(operator, move |one: Array, other: Array| -> Outcome<bool> {
            Ok(numbers(&one)?.partial_cmp(&numbers(&other)?).is_some_and(holds))
        });
    }
}

fn numbers(values: &[Dynamic]) -> Outcome<Vec<f64>> {
    let each = values.iter().map(|value| {
        let read = number(value).filter(|number| !number.is_nan());
        read.ok_or_else(|| format!("only numbers can be put in order, not {}", describe(value)).into())
    });
    each.collect()
}

fn sort_by_key(call: NativeCallContext, list: &mut Array, key: FnPtr) -> Outcome<()> {
    let keyed = list.iter().map(|item| {
        let key: Dynamic = key.call_within_context(&call, (item.clone(),))?;
        let parts = if key.is_array() { key.cast::<Array>() } else { vec![key] };
        Ok((numbers(&parts)?, item.clone()))
    });
    let mut keyed = keyed.collect::<Outcome<Vec<_>>>()?;
    keyed.sort_by(|one, other| one.0.partial_cmp(&other.0).unwrap_or(Ordering::Equal));
    *list = keyed.into_iter().map(|(_, item)| item).collect();
    Ok(())
}

/// A merge sort, since the standard one may panic if a script's answers contradict each other.
fn sorted(call: &NativeCallContext, list: &[Dynamic], compare: &FnPtr) -> Outcome<Array> {
    if list.len() < 2 {
        return Ok(list.to_vec());
    }
    let (early, late) = list.split_at(list.len() / 2);
    let mut late = sorted(call, late, compare)?.into_iter().peekable();
    let mut all = Array::with_capacity(list.len());
    for item in sorted(call, early, compare)? {
        while let Some(rival) = late.peek() {
            let answer: Dynamic = compare.call_within_context(call, (rival.clone(), item.clone()))?;
            let goes_first = match answer.as_bool() {
                Ok(goes_first) => goes_first,
                Err(_) => numbers(&[answer])?[0] < 0.0,
            };
            if !goes_first {
                break;
            }
            all.extend(late.next());
        }
        all.push(item);
    }
    all.extend(late);
    Ok(all)
}
