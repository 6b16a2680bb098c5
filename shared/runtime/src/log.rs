//! Logs, as one flat JSON object a line on standard error. A line has the fields of every span that
//! it was written in, so one filter on `request_id` finds all of a request's lines.

use json_subscriber::JsonLayer;
use serde_json::{Map, Value, json};
use tracing::{Level, Subscriber, span};
use tracing_serde::fields::AsMap;
use tracing_subscriber::{Layer, Registry, filter::Targets, fmt, layer::Context, prelude::*};

/// Starts logging. Libraries stay at `warn`, since below that they log queries and headers.
pub fn init(level: Level) {
    let targets = Targets::new().with_default(Level::WARN.min(level));
    json_lines(std::io::stderr).with(targets.with_target("penstock", level)).init();
    // A panic's own message is left out, since it may quote a document.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(error = panic.location().map(ToString::to_string), "the code panicked");
    }));
}

fn json_lines(writer: impl for<'a> fmt::MakeWriter<'a> + 'static) -> impl Subscriber {
    let mut layer = JsonLayer::<Registry>::new(writer);
    layer.with_timer("timestamp", fmt::time::SystemTime).with_level("level").with_target("target");
    // The library's own flattening adds each span's name, and repeats a key that the event has too.
    layer.add_multiple_dynamic_fields(|event, context, line| {
        let mut fields = Fields::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            fields.0.extend(span.extensions().get::<Fields>().cloned().unwrap_or_default().0);
        }
        fields.add(json!(event.field_map()));
        fields.0.retain(|name, _| !matches!(name.as_str(), "timestamp" | "level" | "target"));
        fields.0.iter().for_each(|(name, value)| drop(line.write_field(name, value)));
    });
    Registry::default().with(layer.and_then(RecordSpanFields))
}

/// The fields of a span or a line. Of two values with one name, the later is kept.
#[derive(Clone, Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn add(&mut self, object: Value) {
        self.0.extend(serde_json::from_value::<Map<_, _>>(object).unwrap_or_default());
    }
}

/// Keeps each span's `Fields` in its extensions.
struct RecordSpanFields;

impl Layer<Registry> for RecordSpanFields {
    fn on_new_span(&self, span: &span::Attributes, id: &span::Id, context: Context<Registry>) {
        self.on_record(id, &span::Record::new(span.values()), context);
    }

    fn on_record(&self, id: &span::Id, values: &span::Record, context: Context<Registry>) {
        let Some(span) = context.span(id) else { return };
        let mut extensions = span.extensions_mut();
        let mut fields = extensions.remove::<Fields>().unwrap_or_default();
        fields.add(json!(values.field_map()));
        extensions.insert(fields);
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Read, sync::Arc};

    use tracing::{field::Empty, info, info_span};

    use super::*;

    #[test]
    fn a_line_has_each_field_once_with_its_innermost_value() -> std::io::Result<()> {
        let (mut reader, writer) = std::io::pipe()?;
        tracing::subscriber::with_default(json_lines(Arc::new(writer)), || {
            let outer = info_span!("outer", a = 1, b = 1, c = 1, late = Empty, unset = Empty);
            let _outer = outer.enter();
            let _inner = info_span!("inner", b = 2, c = 2, level = "of the span").entered();
            outer.record("late", "a \"quoted\"\nvalue");
            info!(a = None::<i32>, c = 3, error = %"broken", "it {}", "happened");
        });
        let mut text = String::new();
        reader.read_to_string(&mut text)?;

        let mut line: Value = serde_json::from_str(&text)?;
        assert_eq!(format!("{line}\n"), text, "parsing would drop a repeated key");
        let timestamp = line["timestamp"].take();
        assert!(chrono::DateTime::parse_from_rfc3339(timestamp.as_str().unwrap_or("")).is_ok());
        let expected = json!({
            "timestamp": null, "level": "INFO", "target": "penstock_runtime::log::tests",
            "message": "it happened", "error": "broken",
            "a": 1, "b": 2, "c": 3, "late": "a \"quoted\"\nvalue",
        });
        assert_eq!(line, expected);
        Ok(())
    }
}
