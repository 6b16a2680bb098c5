//! Makes PostgreSQL's URL from a secret and `DATABASE_ADDRESS`. No error here quotes a secret.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// The part of a URL after the login: `host:port/database?parameters`. Absent parts are empty.
#[derive(Default)]
struct Address<'a> {
    server: &'a str,
    database: &'a str,
    parameters: &'a str,
}

impl<'a> Address<'a> {
    fn parse(text: &'a str) -> Self {
        let (location, parameters) = text.split_once('?').unwrap_or((text, ""));
        let (server, database) = location.split_once('/').unwrap_or((location, ""));
        Self { server, database, parameters }
    }

    /// Formats this address, with each part that `setting` has in place of its own.
    fn overridden_by(&self, setting: Option<&str>) -> Result<String, String> {
        if setting.is_some_and(|text| text.contains("://") || text.contains('@')) {
            return Err("DatabaseAddress must be host:port/database, and not a URL".to_owned());
        }
        let setting = setting.map(Address::parse).unwrap_or_default();
        let advice = "so set DatabaseAddress to host:port/database";
        let server = [setting.server, self.server].into_iter().find(|part| !part.is_empty());
        let server = server.ok_or(format!("it names no host, {advice}"))?;
        // A guess would put Penstock's tables into some other database.
        let database = [setting.database, self.database].into_iter().find(|part| !part.is_empty());
        let database = database.ok_or(format!("it names no database (\"dbname\"), {advice}"))?;
        // If a parameter appears twice, the driver uses the later value.
        let parameters = self.parameters.split('&').chain(setting.parameters.split('&'));
        let parameters: Vec<_> = parameters.filter(|parameter| !parameter.is_empty()).collect();
        Ok(format!("{server}/{database}?{}", parameters.join("&")))
    }
}

/// Builds the URL from an RDS secret's JSON. A secret that RDS manages has only the login.
pub(crate) fn from_json(json: &Value, address: Option<&str>) -> Result<String, String> {
    let escape = |text: String| utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
    let (user, password) = (escape(field(json, "username")?), escape(field(json, "password")?));
    let port = field(json, "port").unwrap_or_else(|_| "5432".to_owned());
    let server = field(json, "host").map(|host| format!("{host}:{port}")).unwrap_or_default();
    let database = field(json, "dbname").map(escape).unwrap_or_default();
    let own = Address { server: &server, database: &database, parameters: "sslmode=require" };
    Ok(format!("postgres://{user}:{password}@{}", own.overridden_by(address)?))
}

/// Replaces a URL's server and database by `address`, if set, and keeps its login and parameters.
pub(crate) fn from_url(url: &str, address: Option<&str>) -> Result<String, String> {
    if address.is_none() {
        return Ok(url.to_owned());
    }
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or("DatabaseAddress applies only to a postgres:// URL or to JSON")?;
    let (login, own) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    let own = Address::parse(own);
    for name in ["host", "hostaddr", "port", "dbname"] {
        if own.parameters.split('&').any(|parameter| parameter.split('=').next() == Some(name)) {
            return Err(format!("its parameter `{name}` contradicts DatabaseAddress"));
        }
    }
    Ok(format!("postgres://{login}{}", own.overridden_by(address)?))
}

/// A string or a number in a secret's JSON, as text.
pub(crate) fn field(json: &Value, name: &str) -> Result<String, String> {
    match &json[name] {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("its JSON has no \"{name}\"")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_moves_a_url_and_keeps_its_login_and_parameters() {
        let url = "postgres://me:p?w@old:5432/shop?sslmode=require";
        for (address, expected) in [
            (None, url),
            (Some("proxy:6432/other"), "postgres://me:p?w@proxy:6432/other?sslmode=require"),
            (Some("proxy"), "postgres://me:p?w@proxy/shop?sslmode=require"),
            (Some("proxy/?user=a"), "postgres://me:p?w@proxy/shop?sslmode=require&user=a"),
        ] {
            assert_eq!(from_url(url, address).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn an_address_that_cannot_be_applied_is_refused() {
        for (url, address, cause) in [
            ("host=old password=hunter2", "proxy/shop", "only to a postgres:// URL"),
            ("postgres://me:hunter2@old/shop?hostaddr=192.0.2.1", "proxy/shop", "`hostaddr`"),
            ("postgres://me:hunter2@old", "proxy:5432", "no database"),
            ("postgres://me:hunter2@old/shop", "postgres://proxy/shop", "not a URL"),
        ] {
            let error = from_url(url, Some(address)).expect_err(url);
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn json_needs_a_database_from_itself_or_from_the_address() {
        let mut json = json!({"username": "me", "password": "p@w", "host": "db", "port": 5433});
        for address in [None, Some("proxy:5432")] {
            assert!(from_json(&json, address).is_err_and(|error| error.contains("dbname")));
        }
        let url = |address| format!("postgres://me:p%40w@{address}?sslmode=require");
        assert_eq!(from_json(&json, Some("proxy/shop")), Ok(url("proxy/shop")));
        json["dbname"] = "own".into();
        assert_eq!(from_json(&json, None), Ok(url("db:5433/own")));
        assert_eq!(from_json(&json, Some("proxy:5432")), Ok(url("proxy:5432/own")));
    }
}
