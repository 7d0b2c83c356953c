//! Spans, from the JSON of OpenTelemetry and of Jaeger.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::Value;

use crate::Diagnostics;
use crate::import::Input;

/// The attributes that tell one copy of a service from another.
const INSTANCES: [&str; 4] = ["service.instance.id", "k8s.pod.name", "host.name", "hostname"];
/// Those that name what a client called.
const PEERS: [&str; 6] =
    ["peer.service", "db.system.name", "db.system", "messaging.system", "server.address", "net.peer.name"];
const KINDS: [(&str, Kind); 6] = [
    ("unspecified", Kind::Internal),
    ("internal", Kind::Internal),
    ("server", Kind::Server),
    ("client", Kind::Client),
    ("producer", Kind::Producer),
    ("consumer", Kind::Consumer),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Internal,
    Server,
    Client,
    Producer,
    Consumer,
}

pub struct Span {
    pub parent: Option<String>,
    pub service: String,
    pub instance: Option<String>,
    pub name: String,
    pub kind: Kind,
    /// Whether its parent does not wait for it.
    pub follows: bool,
    pub peer: Option<String>,
    /// In nanoseconds since 1970.
    pub time: Range<u64>,
}

/// By the ids of their trace and their own. One that was exported twice counts once.
#[derive(Default)]
pub struct Spans {
    pub all: IndexMap<(String, String), Span>,
    /// How many lacked an id or a time, or ended before they began.
    pub unusable: u64,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The first of some keys that an object has. Protobuf's JSON allows two spellings.
fn either<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().find_map(|key| value.get(key)).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Protobuf's JSON has its large numbers in quotes.
fn whole(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).or_else(|| Some(value.as_f64()? as u64))
}

/// The first of some attributes, or tags, that a list has.
fn attribute(list: &Value, keys: &[&str]) -> Option<String> {
    let value = &keys.iter().find_map(|key| items(list).find(|it| it["key"] == *key))?["value"];
    text(value).or_else(|| text(either(value, &["stringValue", "string_value"])))
}

fn kind(name: &str) -> Kind {
    KINDS.iter().find(|(known, _)| name.to_lowercase().ends_with(known)).map_or(Kind::Internal, |(_, kind)| *kind)
}

impl Spans {
    /// A file has one value, or one on each line as the collector writes them.
    pub fn read(&mut self, input: &Input) -> Result<(), Diagnostics> {
        let mut is_known = false;
        for value in serde_json::Deserializer::from_str(&input.text).into_iter() {
            is_known |= self.add(&value.map_err(|error| input.json_mistake(&error))?);
        }
        let help = "expected OpenTelemetry's `resourceSpans`, or the `data` that Jaeger lets you download";
        if is_known { Ok(()) } else { Err(input.mistake(None, format!("this JSON has no traces\n{help}"))) }
    }

    /// Says whether the value is of a known form.
    fn add(&mut self, value: &Value) -> bool {
        let (resources, inner) = (
            either(value, &["resourceSpans", "resource_spans", "batches"]),
            either(value, &["data", "result", "trace"]),
        );
        if resources.is_array() {
            items(resources).for_each(|resource| self.add_resource(resource));
        } else if value["spans"].is_array() {
            items(&value["spans"]).for_each(|span| self.add_jaeger(span, &value["processes"]));
        } else if inner.is_null() {
            return items(value).filter(|item| self.add(item)).count() > 0;
        } else {
            return self.add(inner);
        }
        true
    }

    fn insert(&mut self, ids: [&Value; 2], span: Option<Span>) {
        match (
            text(ids[0]).zip(text(ids[1])),
            span.filter(|span| span.time.start > 0 && span.time.start <= span.time.end),
        ) {
            (Some(ids), Some(span)) => _ = self.all.insert(ids, span),
            _ => self.unusable += 1,
        }
    }

    fn add_resource(&mut self, resource: &Value) {
        let attributes = &resource["resource"]["attributes"];
        let (service, instance) = (attribute(attributes, &["service.name"]), attribute(attributes, &INSTANCES));
        let scopes = items(either(resource, &["scopeSpans", "scope_spans", "instrumentationLibrarySpans"]));
        for span in scopes.flat_map(|scope| items(&scope["spans"])) {
            let start = whole(either(span, &["startTimeUnixNano", "start_time_unix_nano"]));
            let end = whole(either(span, &["endTimeUnixNano", "end_time_unix_nano"]));
            let numbered = whole(&span["kind"]).and_then(|number| KINDS.get(number as usize)).map(|(_, kind)| *kind);
            let read = start.zip(end).map(|(start, end)| Span {
                parent: text(either(span, &["parentSpanId", "parent_span_id"])).filter(|id| id.contains(|c| c != '0')),
                service: service.clone().unwrap_or("unknown".into()),
                instance: instance.clone(),
                name: text(&span["name"]).unwrap_or_default(),
                kind: numbered.unwrap_or_else(|| kind(span["kind"].as_str().unwrap_or_default())),
                follows: false,
                peer: attribute(&span["attributes"], &PEERS),
                time: start..end,
            });
            self.insert([either(span, &["traceId", "trace_id"]), either(span, &["spanId", "span_id"])], read);
        }
    }

    fn add_jaeger(&mut self, span: &Value, processes: &Value) {
        let process = span["processID"].as_str().and_then(|id| processes.get(id)).unwrap_or(&span["process"]);
        let references =
            || items(&span["references"]).filter(|it| it["traceID"].is_null() || it["traceID"] == span["traceID"]);
        let parent = references().find(|it| it["refType"] == "CHILD_OF").or(references().next());
        let read = whole(&span["startTime"]).zip(whole(&span["duration"])).map(|(start, length)| Span {
            parent: parent.and_then(|parent| text(&parent["spanID"])),
            service: text(&process["serviceName"]).unwrap_or("unknown".into()),
            instance: attribute(&process["tags"], &INSTANCES),
            name: text(&span["operationName"]).unwrap_or_default(),
            kind: kind(&attribute(&span["tags"], &["span.kind"]).unwrap_or_default()),
            follows: parent.is_some_and(|parent| parent["refType"] == "FOLLOWS_FROM"),
            peer: attribute(&span["tags"], &PEERS),
            time: start.saturating_mul(1000)..start.saturating_add(length).saturating_mul(1000),
        });
        self.insert([&span["traceID"], &span["spanID"]], read);
    }
}
