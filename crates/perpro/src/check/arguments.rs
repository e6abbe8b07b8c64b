//! Arguments for a tool, made from its schema and one principal's real records.

use serde_json::{Map, Value as Json, json};

use super::{
    reply::scalar,
    world::{Sample, World},
};
use crate::{
    Guard,
    parameters::schema::{array, resolve, types},
};

/// How many ways of filling in the arguments are tried.
const VARIANTS: usize = 12;
const MAX_DEPTH: usize = 6;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Arguments {
    pub values: Map<String, Json>,
    /// The ids in them, of records that are not shared, each with the argument that holds it.
    pub ids: Vec<(String, Json)>,
}

/// One way of filling them in.
struct Variant<'a> {
    world: &'a World,
    guard: &'a Guard,
    root: &'a Json,
    owner: usize,
    number: usize,
    ids: Vec<Json>,
}

impl Arguments {
    /// Every variant for one principal. Half copy values from their rows. The others have their ids and new values,
    /// so that a write changes something.
    pub fn of(world: &World, guard: &Guard, owner: usize) -> Vec<Self> {
        let root = guard.schema().map_or_else(|| implied(guard), |schema| Map::clone(schema).into());
        let mut made: Vec<Self> = Vec::new();
        for number in 0..VARIANTS {
            let mut variant = Variant { world, guard, root: &root, owner, number, ids: Vec::new() };
            let mut arguments = Self::default();
            for (name, schema) in variant.properties(&root) {
                arguments.values.insert(name.clone(), variant.value(name, schema, 0));
                arguments.ids.extend(variant.ids.drain(..).map(|id| (name.clone(), id)));
            }
            if !made.contains(&arguments) {
                made.push(arguments);
            }
        }
        made
    }

    /// These, with one argument taken from `other`.
    pub fn taking(&self, name: &str, other: &Self) -> Option<Self> {
        let mut mixed = self.clone();
        mixed.values.insert(name.into(), other.values.get(name)?.clone());
        mixed.ids = other.ids.iter().filter(|(holder, _)| holder == name).cloned().collect();
        (mixed.values != self.values).then_some(mixed)
    }

    /// These, with each id replaced by one that no record has. `None` if there is no id.
    pub fn missing(&self) -> Option<Self> {
        fn replace(json: &mut Json, id: &Json, absent: &Json) {
            match json {
                _ if json == id => *json = absent.clone(),
                Json::Array(items) => items.iter_mut().for_each(|item| replace(item, id, absent)),
                Json::Object(fields) => fields.values_mut().for_each(|field| replace(field, id, absent)),
                _ => {}
            }
        }
        let mut missing = self.clone();
        for (name, id) in &mut missing.ids {
            let absent = match id.as_str() {
                None => json!(2_000_000_011),
                Some(text) if text.parse::<i64>().is_ok() => json!("2000000011"),
                Some(text) if text.len() == 36 && text.matches('-').count() == 4 => {
                    json!("00000000-0000-4000-8000-00000000000f")
                }
                Some(text) => json!(format!("{text}zq")),
            };
            missing.values.get_mut(name).into_iter().for_each(|value| replace(value, id, &absent));
            *id = absent;
        }
        (!self.ids.is_empty()).then_some(missing)
    }
}

impl<'a> Variant<'a> {
    fn properties(&self, schema: &'a Json) -> Vec<(&'a String, &'a Json)> {
        let all = schema.get("properties").and_then(Json::as_object).into_iter().flatten();
        all.filter(|(name, _)| self.number % 4 >= 2 || array(schema, "required").any(|required| required == *name))
            .collect()
    }

    fn value(&mut self, name: &str, schema: &'a Json, depth: usize) -> Json {
        let schema = resolve(self.root, schema).0;
        let schema = array(schema, "oneOf")
            .chain(array(schema, "anyOf"))
            .next()
            .map_or(schema, |first| resolve(self.root, first).0);
        let choices: Vec<_> = array(schema, "enum").chain(schema.get("const")).collect();
        match types(schema).next() {
            _ if !choices.is_empty() => pick(&choices, self.number).map_or(Json::Null, |choice| (*choice).clone()),
            _ if depth == MAX_DEPTH => Json::Null,
            Some("object") => {
                self.properties(schema).into_iter().map(|(name, it)| (name, self.value(name, it, depth + 1))).collect()
            }
            Some("array") => {
                json!([self.value(
                    name.strip_suffix('s').unwrap_or(name),
                    schema.get("items").unwrap_or(&Json::Null),
                    depth + 1
                )])
            }
            Some("boolean") => json!(self.number % 2 == 1),
            kind => match self.real(name).and_then(|(value, is_id)| Some((fit(&value, kind, schema)?, is_id))) {
                Some((value, is_id)) => {
                    self.ids.extend(is_id.then(|| value.clone()));
                    value
                }
                None => self.invented(kind, schema),
            },
        }
    }

    /// A value from the owner's rows, and whether it is the id of a record that is not shared.
    fn real(&self, name: &str) -> Option<(Json, bool)> {
        let (sample, column) = self.resource(name).or_else(|| self.column(name))?;
        let row = pick(sample.rows_of(self.owner), self.number / 2)?;
        let links = self.world.core.schema.types.get(&sample.name)?.links.values();
        let linked = links.filter(|link| *link.field == *column).find_map(|link| self.world.samples.get(&link.to));
        let target = linked.or(sample.key.iter().any(|part| **part == *column).then_some(sample));
        let value = row.get(column).filter(|_| target.is_some() || self.number.is_multiple_of(2))?;
        Some((value.clone(), target.is_some_and(|target| !target.is_shared)))
    }

    fn resource(&self, name: &str) -> Option<(&'a Sample, &'a str)> {
        let is_it = |id: &String| {
            id.trim_end_matches("[*]")
                .rsplit('.')
                .next()
                .is_some_and(|last| last.strip_suffix('s') == Some(name) || last == name)
        };
        self.guard.resources().iter().find_map(|resource| {
            let sample = self.world.samples.get(&resource.record_type)?;
            Some((sample, &**sample.key.get(resource.id.iter().position(is_it)?)?))
        })
    }

    /// The column that the name is most like, the tool's own types first.
    fn column(&self, name: &str) -> Option<(&'a Sample, &'a str)> {
        let name = squash(name);
        let likeness = |sample: &Sample, column: &str| {
            let (is_own, is_key) = (self.guard.concerns(&sample.name), sample.key.iter().any(|part| **part == *column));
            let (record_type, column) = (squash(&sample.name), squash(column));
            match name.strip_prefix(&record_type) {
                Some("" | "id") if is_key => Some(0),
                _ if is_own && (column == name || is_key && name == "id") => Some(1),
                Some(rest) if rest == column => Some(2),
                _ if column == name && name != "id" => Some(3),
                _ if is_own && name.len() > 2 && column.contains(&name) => Some(4),
                _ if is_key && column == name && !sample.is_shared && self.guard.types().is_empty() => Some(5),
                _ => None,
            }
        };
        let columns = self.world.samples.values().flat_map(|sample| {
            sample
                .rows_of(self.owner)
                .first()
                .into_iter()
                .flat_map(Map::keys)
                .map(move |column| (sample, column.as_str()))
        });
        let ranked = columns.filter_map(|(sample, column)| Some((likeness(sample, column)?, (sample, column))));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
    }

    fn invented(&self, kind: Option<&str>, schema: &Json) -> Json {
        let own = self
            .world
            .samples
            .values()
            .filter(|sample| self.guard.types().is_empty() || self.guard.concerns(&sample.name));
        let rows = own.filter_map(|sample| sample.rows_of(self.owner).first());
        let real = rows.flat_map(Map::values).filter(|value| value.is_string() == (kind == Some("string"))).cloned();
        let plain = match (kind, schema.get("format").or(schema.get("contentEncoding")).and_then(Json::as_str)) {
            (_, Some("date" | "date-time")) => json!(["2000-01-01T00:00:00Z", "2099-01-01T00:00:00Z"]),
            (_, Some("uuid")) => json!(["00000000-0000-4000-8000-000000000001"]),
            (_, Some("email")) => json!(["check@example.com"]),
            (_, Some("base64")) => json!(["Y2hlY2s="]),
            (Some("string"), format) if format != Some("decimal") => json!(["%", "perpro check", "", "e"]),
            _ => json!([1, 2, 0, 1000]),
        };
        let choices = plain.as_array().into_iter().flatten().cloned().chain(real);
        let choices: Vec<_> = choices.filter_map(|choice| fit(&choice, kind, schema)).collect();
        pick(&choices, self.number).cloned().unwrap_or(Json::Null)
    }
}

/// The arguments of a tool with no schema, as far as its resources tell.
fn implied(guard: &Guard) -> Json {
    let names: Vec<_> =
        guard.resources().iter().flat_map(|resource| &resource.id).filter(|id| !id.starts_with('$')).collect();
    json!({"required": names, "properties": names.iter().map(|name| (*name, json!({}))).collect::<Json>()})
}

/// `value` as the schema wants it, if it can be.
fn fit(value: &Json, kind: Option<&str>, schema: &Json) -> Option<Json> {
    let (text, limit) = (scalar(value)?, |keyword| schema.get(keyword).and_then(Json::as_f64));
    let bounded =
        |number: f64| number.min(limit("maximum").unwrap_or(number)).max(limit("minimum").unwrap_or(f64::MIN));
    match (kind, schema.get("format").and_then(Json::as_str)) {
        (_, Some(format @ ("date" | "date-time"))) => {
            let instant = perpro_policy::Value::parse(perpro_policy::Kind::Datetime, &text).ok()?.to_string();
            Some(instant.get(..if format == "date" { 10 } else { instant.len() })?.into())
        }
        (_, Some("decimal")) => text.parse::<f64>().is_ok().then(|| text.into()),
        (Some("integer"), _) => text.parse().ok().map(|whole: i64| match bounded(whole as f64) {
            same if same == whole as f64 => whole.into(),
            nearest => (nearest as i64).into(),
        }),
        (Some("number"), _) => text.parse().ok().map(|number| bounded(number).into()),
        (Some("string"), _) => {
            let text: String = text.chars().take(limit("maxLength").map_or(usize::MAX, |most| most as usize)).collect();
            Some(format!("{text:x<0$}", limit("minLength").unwrap_or(0.0).min(1000.0) as usize).into())
        }
        _ => Some(value.clone()),
    }
}

fn pick<T>(items: &[T], number: usize) -> Option<&T> {
    items.get(number.checked_rem(items.len())?)
}

pub(super) fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
