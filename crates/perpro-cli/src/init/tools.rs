//! The tools that list a table's records and get one.

use std::fmt::{Result, Write};

use perpro_db::{Dialect, Type};
use perpro_sql::catalog::{Column, Table};

use super::{
    names::{Noun, identifier},
    secrets::{is_masked, looks_secret},
    written::{string, strings},
};

/// Why the table can have no tools, if it cannot.
pub fn obstacle(table: &Table) -> Option<&'static str> {
    // A key cannot be masked, and a session's key is often the secret itself.
    if table.primary_key.iter().any(|name| looks_secret(name)) {
        return Some("its key looks secret");
    }
    let mut names = [&table.schema, &table.name].into_iter().chain(&table.primary_key);
    names.any(|name| !is_sayable(name)).then_some("a statement cannot name it or its key")
}

pub fn write(config: &mut String, table: &Table, noun: &Noun) -> Result {
    let quote = |name: &String| table.dialect.quote(name);
    let is_shown = |column: &&Column| match column.ty {
        _ if table.primary_key.contains(&column.name) => true,
        Type::Bytes => false,
        Type::Other if table.dialect == Dialect::Postgres => false,
        _ => is_sayable(&column.name) && !is_masked(table, column),
    };
    let columns: Vec<_> = table.columns.iter().filter(is_shown).map(|column| quote(&column.name)).collect();
    let schema = if table.on_path { String::new() } else { quote(&table.schema) + "." };
    let select = format!("select {} from {schema}{}", columns.join(", "), quote(&table.name));
    let key: Vec<_> = table.primary_key.iter().map(quote).collect();

    writeln!(config, "\n[tools.list_{}]", noun.plural())?;
    writeln!(config, "description = \"Lists {}, a page at a time.\"", noun.plural().replace('_', " "))?;
    writeln!(config, "params.limit = {{ type = \"integer\", default = 50, minimum = 1, maximum = 500 }}")?;
    writeln!(config, "params.offset = {{ type = \"integer\", default = 0, minimum = 0 }}")?;
    writeln!(config, "sql = {}", string(&format!("{select} order by {} limit :limit offset :offset", key.join(", "))))?;

    let Some(parameters) = parameters(table) else { return Ok(()) };
    let names: Vec<_> = parameters.iter().map(|(name, _)| name).collect();
    let id = if let [only] = *names { string(only) } else { strings(&names) };
    let matches: Vec<_> = key.iter().zip(names).map(|(column, name)| format!("{column} = :{name}")).collect();
    writeln!(config, "\n[tools.get_{}]", noun.singular())?;
    writeln!(config, "description = \"Gets one {}.\"", noun.singular().replace('_', " "))?;
    writeln!(config, "resource = {{ type = \"{}\", id = {id} }}", noun.record_type())?;
    parameters.iter().try_for_each(|(name, ty)| writeln!(config, "params.{name} = \"{ty}\""))?;
    writeln!(config, "sql = {}", string(&format!("{select} where {}", matches.join(" and "))))
}

/// The type of a parameter that names a record by this column.
pub fn parameter_type(column: &Column) -> Option<&'static str> {
    match column.ty {
        Type::Integer => Some("integer"),
        Type::Text | Type::Enum => Some("string"),
        Type::Uuid => Some("uuid"),
        _ => None,
    }
}

/// Whether the rewriter takes this name in a statement.
fn is_sayable(name: &str) -> bool {
    !["\\", "\"\"", "``"].iter().any(|part| name.contains(part)) && !name.to_ascii_lowercase().starts_with("_perpro")
}

/// A name and a type for each column of the key.
fn parameters(table: &Table) -> Option<Vec<(String, &'static str)>> {
    let mut parameters = Vec::new();
    for column in &table.primary_key {
        let mut name = identifier(column, "id");
        while parameters.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        parameters.push((name, parameter_type(table.column(column)?)?));
    }
    Some(parameters)
}
