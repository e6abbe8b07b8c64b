//! A tool's JSON Schema: what it accepts, and what a policy can read of that.

mod form;
pub(crate) mod lookalike;
pub(crate) mod schema;

use std::{collections::BTreeMap, sync::Arc};

use jsonschema::{PatternOptions, Validator};
use perpro_db::Dialect;
use perpro_policy::{Attribute, Kind, RecordType, Set, Value};
use serde_json::{Map, Value as Json};

use self::{
    form::Form,
    schema::{array, kind, resolve, types},
};
use crate::authority::Fields;

/// Keywords by which a schema speaks of arguments beyond its `properties`.
const OPENERS: &[&str] =
    &["additionalProperties", "patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "$ref"];
const MAX_PROBLEMS: usize = 5;

/// The arguments that one tool takes.
#[derive(Debug)]
pub(crate) struct Parameters {
    validator: Validator,
    each: BTreeMap<String, Parameter>,
    /// Whether it takes no others.
    is_closed: bool,
    pub record_type: RecordType,
}

#[derive(Debug)]
struct Parameter {
    required: bool,
    default: Option<Json>,
    /// Its type, or that of its items, if a policy can read it.
    kind: Option<Kind>,
    is_list: bool,
    form: Form,
}

impl Parameters {
    pub fn new(schema: &Arc<Map<String, Json>>) -> Result<Self, String> {
        let mut schema = Map::clone(schema);
        // A tool might take `Invoice_ID` for the `invoice_id` that was checked, so unlisted names are refused.
        if schema.contains_key("properties") && !OPENERS.iter().any(|keyword| schema.contains_key(*keyword)) {
            schema.insert("additionalProperties".into(), false.into());
        }
        let schema = Json::Object(schema);
        let validator = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(100_000))
            .build(&schema)
            .map_err(|error| error.to_string())?;
        let required = |name: &str| array(&schema, "required").any(|listed| listed == name);
        let properties = schema.get("properties").and_then(Json::as_object).into_iter().flatten();
        let each: BTreeMap<_, _> = properties
            .map(|(name, property)| (name.clone(), Parameter::new(&schema, property, required(name))))
            .collect();
        let is_closed =
            schema.get("additionalProperties") == Some(&Json::Bool(false)) && schema.get("patternProperties").is_none();
        Ok(Self { validator, is_closed, record_type: record_type(&each), each })
    }

    /// Puts `arguments` in the one form that the policy, the tool and the ledger all see, and validates them. The
    /// error repeats no value.
    pub fn admit(&self, arguments: &mut Json) -> Result<(), String> {
        if let Json::Object(given) = arguments {
            self.each.iter().for_each(|(name, parameter)| parameter.normalize(name, given));
        }
        if !self.is_closed {
            lookalike::refuse(arguments, self.names(), 1)?;
        }
        if self.validator.is_valid(arguments) {
            let is_unfit = |(name, parameter): &(&String, &Parameter)| {
                arguments.get(name).is_some_and(|json| !parameter.form.fits(json))
            };
            return self.each.iter().find(is_unfit).map_or(Ok(()), |(name, _)| Err(format!("`{name}` is not base64")));
        }
        let problems = self.validator.iter_errors(arguments).take(MAX_PROBLEMS).map(|error| {
            let path = error.instance_path().as_str();
            let place = path.strip_prefix('/').map_or("the arguments".into(), |path| format!("`{path}`"));
            error.masked_with(place).to_string().chars().take(300).collect::<String>()
        });
        Err(problems.collect::<Vec<_>>().join("; "))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.each.keys().map(String::as_str)
    }

    pub fn may_have(&self, name: &str) -> bool {
        !self.is_closed || self.each.contains_key(name)
    }

    /// The arguments that a delegation may name.
    pub fn fields(&self) -> Fields {
        let scalars = self.each.iter().filter(|(_, parameter)| !parameter.is_list);
        self.is_closed.then(|| scalars.map(|(name, parameter)| (name.as_str().into(), parameter.kind)).collect())
    }

    /// An argument that was admitted, as a statement's parameter.
    pub fn bind(&self, name: &str, json: &Json, dialect: Dialect) -> perpro_db::Value {
        match (self.each.get(name), json) {
            (Some(Parameter { is_list: true, form, .. }), Json::Array(items)) => {
                perpro_db::Value::Array(items.iter().map(|item| form.bind(item, dialect)).collect())
            }
            (parameter, _) => parameter.map_or(Form::Plain, |parameter| parameter.form).bind(json, dialect),
        }
    }
}

impl Parameter {
    fn new(root: &Json, property: &Json, required: bool) -> Self {
        let (schema, nullable) = resolve(root, property);
        let items = schema.get("items").filter(|_| types(schema).eq(["array"]));
        let scalar = items.map_or(schema, |items| resolve(root, items).0);
        Self {
            required: required && !nullable,
            default: property.get("default").filter(|default| !default.is_null()).cloned(),
            kind: kind(scalar),
            is_list: items.is_some(),
            form: Form::of(scalar),
        }
    }

    fn normalize(&self, name: &str, given: &mut Map<String, Json>) {
        match (given.get_mut(name), &self.default) {
            (None | Some(Json::Null), Some(default)) => drop(given.insert(name.into(), default.clone())),
            (Some(Json::Array(items)), _) if self.is_list => items.iter_mut().for_each(|item| self.unify(item)),
            (Some(value), _) => self.unify(value),
            (None, None) => {}
        }
    }

    /// Gives one spelling to a value that has several.
    fn unify(&self, value: &mut Json) {
        const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;
        match (self.kind, &mut *value) {
            (_, Json::String(text)) if self.form == Form::Uuid => text.make_ascii_lowercase(),
            (Some(Kind::Long), Json::Number(number)) if number.is_f64() => {
                if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < EXACT_FLOATS)
                {
                    *value = (whole as i64).into();
                }
            }
            (Some(Kind::Long), Json::String(_)) => {
                if let Ok(Value::Long(integer)) = Value::from_json(Kind::Long, value) {
                    *value = integer.into();
                }
            }
            _ => {}
        }
    }
}

fn record_type(parameters: &BTreeMap<String, Parameter>) -> RecordType {
    let mut record_type = RecordType::default();
    for (name, parameter) in parameters {
        let Some(kind) = parameter.kind else { continue };
        if parameter.is_list {
            record_type.sets.insert(name.as_str().into(), Set { kind, to: None });
        } else {
            let optional = !parameter.required && parameter.default.is_none();
            record_type.attributes.insert(name.as_str().into(), Attribute { kind, optional });
        }
    }
    record_type
}
