//! Logs, as one flat JSON object a line on standard error.

use std::fmt;

use serde_json::{Map, Value};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::Targets,
    fmt::{
        FmtContext, FormatEvent, FormattedFields,
        format::{Format, Json, JsonFields, Writer},
    },
    prelude::*,
    registry::LookupSpan,
};

/// Libraries are held at warnings whatever the level, since below that they log queries and headers.
pub fn init(level: Level) {
    let targets =
        Targets::new().with_default(Level::WARN.min(level)).with_target("penstock", level);
    let event = Format::default().json().flatten_event(true);
    let json = tracing_subscriber::fmt::layer()
        .fmt_fields(JsonFields::new())
        .event_format(WithSpans(event.with_current_span(false).with_span_list(false)))
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(json).with(targets).init();
}

/// Puts the fields of every open span beside the event's own, so that one filter on `request_id`
/// finds all of a request's lines, however deep they were written.
struct WithSpans(Format<Json>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for WithSpans {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let read = |text: &str| serde_json::from_str::<Map<_, _>>(text).unwrap_or_default();
        let mut own = String::new();
        self.0.format_event(context, Writer::new(&mut own), event)?;
        let mut line = read(&own);
        for span in context.event_scope().into_iter().flatten() {
            let extensions = span.extensions();
            let fields = extensions.get::<FormattedFields<JsonFields>>();
            for (name, value) in fields.into_iter().flat_map(|fields| read(fields)) {
                line.entry(name).or_insert(value);
            }
        }
        writeln!(writer, "{}", Value::Object(line))
    }
}
