//! What a column's name says about the digits in it.

/// How the names end of columns whose digits are labels, even if none here starts with 0.
const CODES: [&str; 20] = [
    "sku",
    "ean",
    "ean13",
    "upc",
    "gtin",
    "gtin13",
    "isbn",
    "isbn13",
    "mpn",
    "barcode",
    "zip",
    "zipcode",
    "postcode",
    "postalcode",
    "phone",
    "telephone",
    "phonenumber",
    "fax",
    "partnumber",
    "serialnumber",
];

/// Such as `sku`, `variant_barcode` or `postalCode`.
pub(crate) fn is_code(name: &str) -> bool {
    endings(name).any(|ending| CODES.contains(&ending.as_str()))
}

/// Such as `parent_id` or `userId`.
pub(crate) fn is_reference(name: &str) -> bool {
    endings(name).any(|ending| ending == "id")
}

/// The last word and the last two, in lowercase with nothing between them.
fn endings(name: &str) -> impl Iterator<Item = String> {
    let mut words = vec![String::new()];
    let mut after_lowercase = false;
    for c in name.chars() {
        if !c.is_alphanumeric() || (after_lowercase && c.is_uppercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
        after_lowercase = c.is_lowercase();
    }
    [1, 2].into_iter().map(move |count| words[words.len().saturating_sub(count)..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_at_the_end_count() {
        for name in ["SKU", "variant_barcode", "postalCode", "billing-zip_code", "phone_number"] {
            assert!(is_code(name), "{name}");
        }
        for name in ["mean", "sku_count", "status_code", "number", ""] {
            assert!(!is_code(name), "{name}");
        }
        assert!(is_reference("userID") && is_reference("parent_id") && !is_reference("paid"));
    }
}
