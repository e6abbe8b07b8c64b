//! A tool's declaration of its action and records.

mod ids;

use std::sync::Arc;

use perpro_policy::{Name, action};
use serde_json::{Map, Value as Json};

pub(crate) use ids::IdSource;

/// The actions that need no declaration.
pub(crate) const BUILT_IN: [&str; 5] = [action::READ, action::CREATE, action::UPDATE, action::DELETE, action::CALL];

/// What a tool does, and to which records.
///
/// ```
/// use perpro::Guard;
///
/// let list = Guard::read("Invoice").touches("Customer");
/// let refund = Guard::new("refund")
///     .resource("Invoice", "invoice_id")
///     .facts("select cents from invoice where id = :invoice_id");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Guard {
    pub(crate) action: Name,
    pub(crate) types: Vec<Name>,
    pub(crate) resources: Vec<Resource>,
    pub(crate) facts: Option<String>,
    pub(crate) effects: Effects,
    pub(crate) unscoped: Option<String>,
    pub(crate) redact: Vec<String>,
    pub(crate) schema: Option<Arc<Map<String, Json>>>,
}

/// A record that a tool acts on, named by its arguments.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its type.
    pub record_type: Name,
    /// For each column of its key, the argument that holds it, or a JSONPath into the arguments.
    pub id: Vec<String>,
}

/// What running a tool can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effects {
    /// Nothing.
    None,
    /// Only rows, through the call's own transaction, so that a rollback undoes all of it.
    Database,
    /// Things that no rollback reaches, such as an email or another service.
    Outside,
}

/// What becomes of a call to a tool that has no guard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unguarded {
    /// It is refused.
    #[default]
    Deny,
    /// It runs unscoped, and is recorded as `unguarded_tool`.
    AllowWithWarning,
}

impl Guard {
    /// A tool that performs `action`. Unless that is `read`, it is taken to have effects outside the database.
    pub fn new(action: impl Into<Name>) -> Self {
        let action = action.into();
        Self {
            effects: if &*action == action::READ { Effects::None } else { Effects::Outside },
            action,
            types: Vec::new(),
            resources: Vec::new(),
            facts: None,
            unscoped: None,
            redact: Vec::new(),
            schema: None,
        }
    }

    /// A tool that reads records of this type, and cannot write.
    pub fn read(record_type: impl Into<Name>) -> Self {
        Self::new(action::READ).touches(record_type)
    }

    /// A tool that adds records of this type.
    pub fn create(record_type: impl Into<Name>) -> Self {
        Self::new(action::CREATE).touches(record_type)
    }

    /// A tool that changes records of this type.
    pub fn update(record_type: impl Into<Name>) -> Self {
        Self::new(action::UPDATE).touches(record_type)
    }

    /// A tool that removes records of this type.
    pub fn delete(record_type: impl Into<Name>) -> Self {
        Self::new(action::DELETE).touches(record_type)
    }

    /// Adds a type that the tool touches. Where the tool has no resource, a delegation must cover each of them.
    pub fn touches(mut self, record_type: impl Into<Name>) -> Self {
        let record_type = record_type.into();
        if !self.types.contains(&record_type) {
            self.types.push(record_type);
        }
        self
    }

    /// Checks the action on the record whose id is in the argument `id`, before anything runs. `id` may be a
    /// JSONPath, and may hold a list of ids.
    pub fn resource(self, record_type: impl Into<Name>, id: impl Into<String>) -> Self {
        self.resource_by(record_type, [id])
    }

    /// Like [`Guard::resource`], for a key of several columns.
    pub fn resource_by(mut self, record_type: impl Into<Name>, id: impl IntoIterator<Item: Into<String>>) -> Self {
        let id = id.into_iter().map(Into::into).collect();
        self.resources.push(Resource { record_type: record_type.into(), id });
        self
    }

    /// A scoped query that gives exactly one row, whose columns delegations can constrain and budgets can sum. It
    /// names arguments as `:name`.
    pub fn facts(self, sql: impl Into<String>) -> Self {
        Self { facts: Some(sql.into()), ..self }
    }

    /// Declares that the tool changes nothing but rows, through its call. A call that is cut short is then known to
    /// have failed, and the checks may try the tool and roll it back.
    pub fn database_only(self) -> Self {
        Self { effects: if self.effects == Effects::None { Effects::None } else { Effects::Database }, ..self }
    }

    /// Declares that the tool changes nothing, although its action is not `read`. It then cannot write.
    pub fn read_only(self) -> Self {
        Self { effects: Effects::None, ..self }
    }

    /// Lets a result through although no record was checked, and says why that is safe.
    pub fn unscoped(self, reason: impl Into<String>) -> Self {
        Self { unscoped: Some(reason.into()), ..self }
    }

    /// Keeps these names out of the ledger, as well as those that every tool's entries leave out.
    pub fn redact(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.redact.extend(names.into_iter().map(Into::into));
        self
    }

    /// The JSON Schema of the arguments. They are validated against it, and a policy can read them.
    pub fn arguments(self, schema: impl Into<Arc<Map<String, Json>>>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// The action.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// The types that the tool was declared to touch.
    pub fn types(&self) -> &[Name] {
        &self.types
    }

    /// The records that its arguments name.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// What it can change.
    pub fn effects(&self) -> Effects {
        self.effects
    }

    /// Why its result needs no check, if it needs none.
    pub fn unscoped_reason(&self) -> Option<&str> {
        self.unscoped.as_deref()
    }

    /// The JSON Schema of the arguments, if one was given.
    pub fn schema(&self) -> Option<&Arc<Map<String, Json>>> {
        self.schema.as_ref()
    }

    /// The type of an argument in SQL, where the schema makes it a number, a truth value or an instant.
    pub fn argument_type(&self, name: &str) -> Option<perpro_db::Type> {
        crate::parameters::schema::sql_type(self.schema.as_ref()?.get("properties")?.get(name)?)
    }

    /// Whether it touches this type, or has a resource of it.
    pub(crate) fn concerns(&self, record_type: &str) -> bool {
        self.types.iter().chain(self.resources.iter().map(|it| &it.record_type)).any(|name| **name == *record_type)
    }

    /// The action that each row returned or changed must permit: one of the tool's own, where no resource was checked.
    pub(crate) fn action_on_rows(&self) -> Option<&str> {
        (!BUILT_IN.contains(&self.action()) && self.resources.is_empty()).then_some(&self.action)
    }
}
