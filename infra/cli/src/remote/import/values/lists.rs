//! The items of a list in one cell, as shops, PostgreSQL and Python write them.

use std::fmt;

/// How a list is written.
struct Syntax {
    separator: char,
    quotes: &'static [char],
    /// An item with one of these outside quotes shows that the list is not written this way.
    reserved: &'static [char],
    /// What stands for no item, unless it is quoted.
    nulls: &'static [&'static str],
}

/// `{red,"big box",NULL}`
const POSTGRES: Syntax =
    Syntax { separator: ',', quotes: &['"'], reserved: &['{', '}', '"'], nulls: &["NULL"] };
/// `['red', "men's", None]`
const PYTHON: Syntax =
    Syntax { separator: ',', quotes: &['\'', '"'], reserved: &['[', ']'], nulls: &["None", "nan"] };

/// `None` for a cell in braces that is not a flat array, such as `{{1,2},{3,4}}`.
pub(crate) fn items(cell: &str, separator: char) -> Option<Vec<String>> {
    let within = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    if let Some(inner) = within('{', '}') {
        return POSTGRES.split(inner);
    }
    let plain = Syntax { separator, quotes: &['"'], reserved: &[], nulls: &[] };
    within('[', ']').and_then(|inner| PYTHON.split(inner)).or_else(|| plain.split(cell))
}

/// A character other than a comma that the cell's items may well be separated by.
pub(crate) fn other_separator(cell: &str) -> Option<Separator> {
    // `&amp;` ends with a semicolon.
    let separates = |c: &char| cell.contains(*c) && !(*c == ';' && cell.contains('&'));
    let is_bare = !cell.starts_with(['[', '{']);
    ['|', ';', '\n'].into_iter().find(|c| is_bare && separates(c)).map(Separator)
}

/// A character between items, as `--list-separator` spells it.
#[derive(Clone, Copy)]
pub(crate) struct Separator(pub char);

impl Separator {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "\\n" => Ok(Self('\n')),
            _ => text.parse().map(Self).map_err(|_| "expected one character, or \\n"),
        }
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0.escape_debug())
    }
}

impl Syntax {
    fn split(&self, mut rest: &str) -> Option<Vec<String>> {
        let mut items = Vec::new();
        while !rest.is_empty() {
            rest = self.skip_spaces(rest);
            if let Some((item, after)) = self.quoted_item(rest) {
                items.push(item);
                rest = after;
                continue;
            }
            let (item, after) = self.bare_item(rest);
            if item.contains(self.reserved) {
                return None;
            }
            if !item.is_empty() && !self.nulls.contains(&item.as_str()) {
                items.push(item);
            }
            rest = after;
        }
        Some(items)
    }

    /// The item at the start of `text` if all of it is in quotes, and what follows its separator.
    fn quoted_item<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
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
        Some((item, if after.is_empty() { after } else { after.strip_prefix(self.separator)? }))
    }

    /// WooCommerce and Magento write a separator within an item after a backslash.
    fn bare_item<'a>(&self, text: &'a str) -> (String, &'a str) {
        let (mut chars, mut item) = (text.chars(), String::new());
        while let Some(c) = chars.next() {
            match c {
                _ if c == self.separator => break,
                '\\' if chars.as_str().starts_with(self.separator) => item.extend(chars.next()),
                _ => item.push(c),
            }
        }
        (item.trim().to_owned(), chars.as_str())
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
