//! The record types of a site: what its config declares, completed from the catalog.

mod declaration;
mod links;
mod record;

use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use perpro_db::{Database, Dialect};
use perpro_policy::{Name, RecordType};

pub use declaration::{Declaration, Key, LinkDeclaration, SetDeclaration};
pub use record::{Record, Reference, Through};

use crate::{
    catalog::{Catalog, Column, Table},
    suggest::respell,
};

/// The record types of a site.
#[derive(Clone, Debug, Default)]
pub struct Model {
    catalog: Option<Arc<Catalog>>,
    records: BTreeMap<Name, Record>,
    /// The record type of each table, by its schema and name.
    owners: BTreeMap<(String, String), Name>,
}

/// A declaration does not fit the database, or itself.
#[derive(Clone, Debug, thiserror::Error)]
#[error("record type `{record}`: {message}: {fix}")]
pub struct ModelError {
    /// The record type.
    pub record: String,
    /// The key of its declaration that is at fault, such as `table` or `masks`.
    pub key: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: String,
}

/// Why [`Model::read`] failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// The catalog could not be read.
    #[error(transparent)]
    Database(#[from] perpro_db::Error),
    /// A declaration is wrong.
    #[error(transparent)]
    Model(#[from] ModelError),
}

impl Model {
    /// The model that these declarations make. With `None` for the catalog, no record type can have a table.
    pub fn new(
        catalog: impl Into<Option<Catalog>>,
        declarations: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Declaration>)>,
    ) -> Result<Self, ModelError> {
        let declarations: Vec<_> = declarations.into_iter().collect();
        let declarations = || declarations.iter().map(|(name, declaration)| (name.as_ref(), declaration.borrow()));
        let mut model = Self { catalog: catalog.into().map(Arc::new), ..Self::default() };
        for (name, declaration) in declarations() {
            model.add(Record::new(name, declaration, model.catalog())?)?;
        }
        // Links lead to any record type, so they come once all are known.
        let connected = declarations().filter_map(|(name, it)| Some(model.connect(model.record(name)?, it)));
        model.records = connected.map(|record| record.map(|it| (it.name.clone(), it))).collect::<Result<_, _>>()?;
        Ok(model)
    }

    /// Reads the catalog, and makes the model.
    pub async fn read(
        database: &Database,
        declarations: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Declaration>)>,
    ) -> Result<Self, ReadError> {
        Ok(Self::new(Catalog::read(database).await?, declarations)?)
    }

    /// The catalog, if there is a database.
    pub fn catalog(&self) -> Option<&Catalog> {
        self.catalog.as_deref()
    }

    /// The kind of database, if there is one.
    pub fn dialect(&self) -> Option<Dialect> {
        self.catalog().map(Catalog::dialect)
    }

    /// The record types, in order of name.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// The record type of this name.
    pub fn record(&self, name: &str) -> Option<&Record> {
        self.records.get(name)
    }

    /// The record type that has this table.
    pub fn record_of(&self, table: &Table) -> Option<&Record> {
        self.record(self.owners.get(&(table.schema.clone(), table.name.clone()))?)
    }

    /// What a policy can read of each record type.
    pub fn types(&self) -> BTreeMap<Name, RecordType> {
        self.records().map(|record| (record.name.clone(), record.shape.clone())).collect()
    }

    /// The actions that masks name.
    pub fn actions(&self) -> BTreeSet<Name> {
        self.records().flat_map(|record| record.masks.keys().cloned()).collect()
    }

    fn add(&mut self, record: Record) -> Result<(), ModelError> {
        let at = Place { record: &record.name, key: "table" };
        if self.records.contains_key(&record.name) {
            return Err(at.error("it is declared twice", "keep one declaration"));
        }
        if let Some(table) = &record.table
            && let Some(other) = self.owners.insert((table.schema.clone(), table.name.clone()), record.name.clone())
        {
            return Err(at.error(format!("`{other}` has the table `{table}` too"), "give each table one record type"));
        }
        self.records.insert(record.name.clone(), record);
        Ok(())
    }
}

/// A key of one declaration.
#[derive(Clone, Copy)]
struct Place<'a> {
    record: &'a str,
    key: &'static str,
}

impl Place<'_> {
    fn error(self, message: impl Into<String>, fix: impl Into<String>) -> ModelError {
        ModelError { record: self.record.into(), key: self.key, message: message.into(), fix: fix.into() }
    }

    /// `name` is none of those that are `known`.
    fn unknown(self, message: String, name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> ModelError {
        self.error(message, respell(name, known))
    }

    fn table<'c>(self, catalog: Option<&'c Catalog>, name: &str) -> Result<&'c Arc<Table>, ModelError> {
        let no_database = || self.error(format!("there is no database for `{name}`"), "add [database] with a `url`");
        let catalog = catalog.ok_or_else(no_database)?;
        let names = catalog.tables().map(ToString::to_string);
        catalog.find(name).ok_or_else(|| self.unknown(format!("the database has no table `{name}`"), name, names))
    }

    fn column<'t>(self, table: &'t Table, name: &str) -> Result<&'t Column, ModelError> {
        let names = table.columns.iter().map(|column| &column.name);
        table.column(name).ok_or_else(|| self.unknown(format!("table `{table}` has no column `{name}`"), name, names))
    }
}
