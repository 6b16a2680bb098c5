//! What a column's name says about the digits in it.

/// The last words in the names of columns whose digits are labels and not quantities.
const CODE_NAMES: &str = "sku ean ean13 upc gtin gtin13 isbn isbn13 mpn barcode zip zipcode postcode \
    postalcode phone telephone phonenumber fax partnumber serialnumber";

/// Whether a name is that of a code, such as `sku`, `variant_barcode` or `postalCode`.
pub(crate) fn is_code(name: &str) -> bool {
    endings(name).any(|ending| CODE_NAMES.split(' ').any(|code| code == ending))
}

/// Whether a name is that of another record's id, such as `parent_id` or `userId`.
pub(crate) fn is_reference(name: &str) -> bool {
    endings(name).any(|ending| ending == "id")
}

/// A name's last word, and its last two words joined, in lowercase.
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
