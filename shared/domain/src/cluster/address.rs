//! Where a cluster's nodes are, and where a process finds its key.

use serde::{Deserialize, Serialize};
use url::Url;

/// The starts of the names of variables that hold Penstock's other secrets. A cluster's key is sent to
/// its nodes, so naming one of these would give that secret away.
const OTHER_SECRETS: [&str; 7] = [
    "AWS_",
    "DATABASE_",
    "EMBEDDINGS_",
    "PENSTOCK_API_KEY",
    "PENSTOCK_METRICS_TOKEN",
    "PENSTOCK_OPERATOR_",
    "PGPASSWORD",
];

/// A cluster's address. It is stored in PostgreSQL, and so holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub urls: Vec<String>,
    #[serde(flatten)]
    pub key: KeySource,
}

/// Where a process reads a cluster's admin key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeySource {
    /// The name of an environment variable.
    #[serde(rename = "keyEnv")]
    Variable(String),
    /// The ARN of a secret in Secrets Manager.
    #[serde(rename = "keySecret")]
    Secret(String),
}

impl Address {
    /// Checks what an operator has given. No error quotes it, since it may be a key by mistake.
    pub fn new(urls: &[String], key: KeySource) -> Result<Self, &'static str> {
        match &key {
            KeySource::Variable(name) => check_variable(name)?,
            KeySource::Secret(arn) if arn.starts_with("arn:") && !arn.contains('\0') => {}
            KeySource::Secret(_) => return Err("a secret is named by its full ARN"),
        }
        match urls.iter().map(|url| check_url(url)).collect::<Result<Vec<_>, _>>()? {
            urls if urls.is_empty() => Err("a cluster needs the URL of at least one node"),
            urls => Ok(Self { urls, key }),
        }
    }
}

fn check_url(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("each Typesense URL must look like http://host:8108")?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() || url.fragment().is_some() {
        return Err("a cluster's URL is stored, so it may have no password and no query");
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn check_variable(name: &str) -> Result<(), &'static str> {
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if !is_name {
        Err("give the name of the variable that holds the key, such as TYPESENSE_EAST_KEY")
    } else if OTHER_SECRETS.iter().any(|start| name.starts_with(start)) {
        Err("that variable's name is kept for another secret, which must not go to a cluster")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(url: &str, variable: &str) -> Result<Vec<String>, &'static str> {
        Address::new(&[url.to_owned()], KeySource::Variable(variable.to_owned())).map(|it| it.urls)
    }

    #[test]
    fn a_url_is_stored_in_one_spelling_and_with_no_secret() {
        assert_eq!(address(" HTTP://Search:8108/ ", "KEY"), Ok(vec!["http://search:8108".into()]));
        for url in ["search:8108", "http://me:pw@search", "http://search?x-typesense-api-key=k"] {
            assert!(address(url, "KEY").is_err(), "{url}");
        }
    }

    #[test]
    fn no_other_secret_can_be_named_as_a_key() {
        for name in ["DATABASE_URL", "AWS_SECRET_ACCESS_KEY", "PENSTOCK_OPERATOR_KEY", "", "a=b"] {
            assert!(address("http://search", name).is_err(), "{name}");
        }
        assert!(address("http://search", "TYPESENSE_API_KEY").is_ok());
    }
}
