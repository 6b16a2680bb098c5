//! Reads places on the Earth as the `[latitude, longitude]` of a geopoint.
//!
//! A spelling is read only if it says which number is which, or puts the latitude first by custom.

use penstock_domain::json;

use super::{markers, numbers};
use crate::options::Decimal;

/// Reads a point from a JSON object. One whose coordinates are both missing gives `null`.
pub(crate) fn from_object(object: &str) -> Option<String> {
    let [latitude, longitude] = coordinates(object)?;
    let is_missing = |value: &str| markers::is_missing(value.trim_matches('"'));
    match is_missing(latitude) && is_missing(longitude) {
        true => Some("null".to_owned()),
        false => pair(latitude, longitude),
    }
}

/// Gives the latitude and longitude, valid or not, of `{"lat": 48.85, "lng": 2.35}` or a GeoJSON
/// point. An object with any other key is not a point, because that key would be lost.
pub(crate) fn coordinates(object: &str) -> Option<[&str; 2]> {
    let entries = json::entries(object).ok().filter(|entries| entries.len() == 2)?;
    let value = |names: &[&str]| {
        let is_named = |key: &str| names.iter().any(|name| key.eq_ignore_ascii_case(name));
        entries.iter().find(|(key, _)| is_named(key)).map(|(_, value)| *value)
    };
    if value(&["type"]) == Some("\"Point\"") {
        let [longitude, latitude] = json::items(value(&["coordinates"])?).ok()?[..] else {
            return None;
        };
        return Some([latitude, longitude]);
    }
    Some([value(&["lat", "latitude"])?, value(&["lng", "lon", "long", "longitude"])?])
}

/// Reads `48.85, 2.35`, or `POINT(2.35 48.85)` as PostGIS and other spatial databases write it.
pub(crate) fn from_text(text: &str) -> Option<String> {
    let Some(point) = text.trim_start_matches("SRID=4326;").strip_prefix("POINT") else {
        return text.split_once(',').and_then(|(latitude, longitude)| pair(latitude, longitude));
    };
    let inner = point.trim_start().strip_prefix('(')?.strip_suffix(')')?;
    inner.trim().split_once(' ').and_then(|(longitude, latitude)| pair(latitude, longitude))
}

/// Writes a point. Each coordinate may be a JSON number, a JSON string of one, or bare text.
pub(crate) fn pair(latitude: &str, longitude: &str) -> Option<String> {
    let read = |text: &str| {
        let text = text.trim().trim_matches('"');
        // `48,850` must not be taken for thousands.
        numbers::to_json(text, Decimal::Point).filter(|_| !text.contains(','))
    };
    Some(format!("[{},{}]", read(latitude)?, read(longitude)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latitude_comes_first_however_the_point_is_written() {
        let paris = Some("[48.85,2.35]".to_owned());
        for object in [
            r#"{"lat": 48.85, "lng": 2.35}"#,
            r#"{"Longitude": "2.35", "Latitude": "48.85"}"#,
            r#"{"type": "Point", "coordinates": [2.35, 48.85]}"#,
        ] {
            assert_eq!(from_object(object), paris, "{object}");
        }
        for text in ["48.85, 2.35", "POINT(2.35 48.85)", "SRID=4326;POINT (2.35 48.85)"] {
            assert_eq!(from_text(text), paris, "{text}");
        }
    }

    #[test]
    fn what_is_in_doubt_or_holds_more_is_no_point() {
        for object in [r#"{"x": 1, "y": 2}"#, r#"{"lat": 1, "lng": 2, "city": "A"}"#] {
            assert_eq!(from_object(object), None, "{object}");
        }
        for text in ["(2.35,48.85)", "48,850, 2,350", "POINT(1 2 3)", "SRID=3857;POINT(1 2)"] {
            assert_eq!(from_text(text), None, "{text}");
        }
    }
}
