//! "Or" and "and" over outcomes that may not be known.

/// Whether any of these holds, where `None` is one that is not known.
pub(super) fn any(outcomes: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(false);
    for outcome in outcomes {
        match outcome {
            Some(true) => return Some(true),
            Some(false) => {}
            None => so_far = None,
        }
    }
    so_far
}

/// Whether all of these hold, where `None` is one that is not known.
pub(super) fn all(outcomes: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(outcomes.into_iter().map(|outcome| outcome.map(|holds| !holds))).map(|fails| !fails)
}
