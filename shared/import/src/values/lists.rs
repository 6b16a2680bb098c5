//! The items of a list in one cell, as shops, PostgreSQL and Python write them.

/// How a list is written.
struct Syntax {
    separator: char,
    quotes: &'static [char],
    /// Characters that an unquoted item cannot have. One that does is not in this syntax.
    reserved: &'static [char],
    /// Words that stand for no item, unless they are quoted.
    nulls: &'static [&'static str],
}

/// An array such as `{red,"big box",NULL}`.
const POSTGRES: Syntax =
    Syntax { separator: ',', quotes: &['"'], reserved: &['{', '}', '"'], nulls: &["NULL"] };
/// A list such as `['red', "men's", None]`.
const PYTHON: Syntax =
    Syntax { separator: ',', quotes: &['\'', '"'], reserved: &['[', ']'], nulls: &["None", "nan"] };

/// Splits a cell into items, or gives `None` for a nested array such as `{{1,2},{3,4}}`.
pub(crate) fn items(cell: &str, separator: char) -> Option<Vec<String>> {
    let within = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    if let Some(inner) = within('{', '}') {
        return POSTGRES.split(inner);
    }
    let plain = Syntax { separator, quotes: &['"'], reserved: &[], nulls: &[] };
    within('[', ']').and_then(|inner| PYTHON.split(inner)).or_else(|| plain.split(cell))
}

/// A character other than a comma that the cell's items may well be separated by.
pub(crate) fn other_separator(cell: &str) -> Option<char> {
    // The semicolon of an HTML entity, such as `&amp;`, separates nothing.
    let separates = |c: &char| cell.contains(*c) && !(*c == ';' && cell.contains('&'));
    let is_bare = !cell.starts_with(['[', '{']);
    ['|', ';', '\n'].into_iter().find(|c| is_bare && separates(c))
}

impl Syntax {
    fn split(&self, mut rest: &str) -> Option<Vec<String>> {
        let mut items = Vec::new();
        while !rest.is_empty() {
            rest = self.skip_spaces(rest);
            if let Some(item) = self.take_quoted_item(&mut rest) {
                items.push(item);
                continue;
            }
            let item = self.take_bare_item(&mut rest);
            if item.contains(self.reserved) {
                return None;
            }
            if !item.is_empty() && !self.nulls.contains(&item.as_str()) {
                items.push(item);
            }
        }
        Some(items)
    }

    /// Consumes the first item and its separator, if all of the item is in quotes.
    fn take_quoted_item(&self, text: &mut &str) -> Option<String> {
        let mut chars = text.chars();
        let quote = chars.next().filter(|c| self.quotes.contains(c))?;
        let mut item = String::new();
        loop {
            match chars.next()? {
                '\\' => match chars.next()? {
                    escaped @ ('\\' | '"' | '\'') => item.push(escaped),
                    other => item.extend(['\\', other]),
                },
                c if c == quote => break,
                c => item.push(c),
            }
        }
        let after = self.skip_spaces(chars.as_str());
        *text = if after.is_empty() { after } else { after.strip_prefix(self.separator)? };
        Some(item)
    }

    /// Consumes the first item. WooCommerce and Magento write a separator within one as `\,`.
    fn take_bare_item(&self, text: &mut &str) -> String {
        let (mut chars, mut item) = (text.chars(), String::new());
        while let Some(c) = chars.next() {
            match c {
                _ if c == self.separator => break,
                '\\' if chars.as_str().starts_with(self.separator) => item.extend(chars.next()),
                _ => item.push(c),
            }
        }
        *text = chars.as_str();
        item.trim().to_owned()
    }

    fn skip_spaces<'a>(&self, text: &'a str) -> &'a str {
        text.trim_start_matches(|c: char| c.is_whitespace() && c != self.separator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_writers_spelling_gives_its_items() {
        let cases: [(&str, &[&str]); 10] = [
            (r"Home > Chairs\, stools, Sale", &["Home > Chairs, stools", "Sale"]),
            (r"C:\files, a,, b,", &[r"C:\files", "a", "b"]),
            (r#"15" pan, "big, red", "Big" box"#, &["15\" pan", "big, red", "\"Big\" box"]),
            (
                r#"{red,"big box","a,b","say \"hi\"","\\"}"#,
                &["red", "big box", "a,b", "say \"hi\"", "\\"],
            ),
            (r#"{NULL,"NULL",""}"#, &["NULL", ""]),
            ("{}", &[]),
            (r#"['a, b', "men's", None]"#, &["a, b", "men's"]),
            ("[red, blue]", &["red", "blue"]),
            ("[New], [Sale]", &["[New]", "[Sale]"]),
            ("'tis, NULL", &["'tis", "NULL"]),
        ];
        for (cell, expected) in cases {
            assert_eq!(items(cell, ',').expect(cell), expected, "{cell}");
        }
        assert_eq!(items("a, b\nc", '\n'), Some(vec!["a, b".to_owned(), "c".to_owned()]));
        assert_eq!(items("{{1,2},{3,4}}", ','), None);
        assert_eq!(items(r#"{"a": 1}"#, ','), None);
    }

    #[test]
    fn any_items_survive_the_quoting_of_postgres() {
        let alphabet = ['a', ' ', ',', '"', '\\', '{', '}', '\'', 'é'];
        for number in 0..alphabet.len().pow(4) {
            let letter = |place| alphabet[number / alphabet.len().pow(place) % alphabet.len()];
            let item: String = (0..4).map(letter).collect();
            let quoted = item.replace('\\', r"\\").replace('"', r#"\""#);
            let cell = format!(r#"{{"{quoted}",x,"{quoted}"}}"#);
            assert_eq!(items(&cell, ','), Some(vec![item.clone(), "x".to_owned(), item]));
        }
    }
}
