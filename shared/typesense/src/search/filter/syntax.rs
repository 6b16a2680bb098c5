//! The pieces that every kind of clause is written from.

/// A part of a filter in Typesense's syntax, or the reason why it is refused.
pub(super) type Written = Result<String, &'static str>;

/// Joins conditions by `&&` or `||`, in parentheses if there are several.
pub(super) fn join(mut parts: Vec<String>, operator: &str) -> String {
    match parts.len() {
        1 => parts.remove(0),
        _ => format!("({})", parts.join(&format!(" {operator} "))),
    }
}

pub(super) fn list<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> Written) -> Written {
    Ok(items.into_iter().map(write).collect::<Result<Vec<_>, _>>()?.join(","))
}
