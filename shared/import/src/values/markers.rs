//! What programs write in a cell beside plain values: guards, missing values and errors.

/// A cell without the guard that keeps a spreadsheet from reading it as a number or a formula.
pub(crate) struct Unguarded<'a> {
    pub text: &'a str,
    /// Whether the guard says that this is text, whatever it looks like.
    pub is_text: bool,
}

/// Removes a guard: `="007"` from many shops, `'007` from Shopify, or `'-5` from WooCommerce.
pub(crate) fn unguard(cell: &str) -> Unguarded<'_> {
    let formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    if let Some(text) = formula.filter(|inner| !inner.contains('"')) {
        return Unguarded { text, is_text: true };
    }
    match cell.strip_prefix('\'') {
        // It takes three digits, since two may be a year, as in `'98`.
        Some(text) if text.len() > 2 && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Unguarded { text, is_text: true }
        }
        Some(text) if text.starts_with(['=', '+', '-', '@']) && !text.ends_with('\'') => {
            Unguarded { text, is_text: false }
        }
        _ => Unguarded { text: cell, is_text: false },
    }
}

/// Whether this stands for no value among numbers or booleans. Among text, `NA` may be Namibia.
pub(crate) fn is_missing(text: &str) -> bool {
    ["", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"]
        .iter()
        .any(|marker| text.eq_ignore_ascii_case(marker))
}

/// Whether this is what a failed calculation leaves, which says nothing of its column's type.
pub(crate) fn is_error(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#error!", "inf", "infinity"]
        .iter()
        .any(|marker| unsigned.eq_ignore_ascii_case(marker))
}

/// Whether a spreadsheet has rounded a long code, as in `4.00638E+12`, which many barcodes become.
pub(crate) fn is_rounded(text: &str) -> bool {
    text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}

/// Reads a cell of a field that is known to hold booleans.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}
