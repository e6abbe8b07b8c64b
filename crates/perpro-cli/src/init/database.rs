//! A draft from a database's catalog.

use std::{collections::BTreeMap, fmt::Write, path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use perpro_db::{Database, Options};
use perpro_sql::{
    Catalog, Declaration, Model,
    catalog::{Column, Table, TableKind},
    did_you_mean,
};

use super::{
    Args, DATABASE_URL, Draft,
    names::{Noun, Nouns, identifier},
    owners::{Owner, owners},
    secrets::{holds_secret, is_masked},
    tools,
    written::{CONFIG, POLICY, key, string, strings},
};
use crate::output::safe;

const PEOPLE: &[&str] = &["users", "user", "app_user", "app_users", "auth_user"];
const SUBJECTS: &[&str] = &["email", "email_address", "username", "user_name", "login"];
/// The action that shows masked columns. No drafted rule permits it.
const UNMASK: &str = "read_secrets";

/// A table that could be a record type.
struct Candidate<'a> {
    table: &'a Table,
    noun: Noun,
    declaration: Declaration,
}

pub async fn draft(url: &str, args: &Args, folder: &Path) -> Result<Draft> {
    // A SQLite path is typed from here, but a server's URL is copied as it is, with the paths of its certificates.
    let is_server = url.contains("://") && !url.starts_with("sqlite:");
    let options = Options { folder: if is_server { folder.into() } else { Default::default() }, ..Options::default() };
    let database = Database::open(url, options).await?;
    let catalog = Catalog::read(&database).await?;
    let people = people(&catalog, args.principal.as_deref())?;
    let subject = subject(people, args.subject.as_deref())?;

    let candidates = candidates(&catalog);
    let principal = candidates.iter().find(|(_, it)| it.table == people).map(|(name, _)| name.as_str());
    let principal = principal.with_context(|| format!("`{people}` must be a table with a primary key"))?;
    let model = Model::new(catalog.clone(), candidates.iter().map(|(name, it)| (name, &it.declaration)))?;
    let owners = owners(&model, principal);

    let mut draft = Draft { policy: POLICY.into(), subject: identifier(&subject.name, "id"), ..Draft::default() };
    let url = match database.file() {
        Some(file) => {
            string(&format!("sqlite:{}", file.strip_prefix(folder.canonicalize()?).unwrap_or(file).display()))
        }
        None if args.url.is_some() && !holds_secret(url) => string(url),
        None => draft.read_from(DATABASE_URL),
    };
    draft.config = format!(
        "{CONFIG}\n[database]\nurl = {url}\n\n[identity]\nprincipal = \"{principal}\" # the record that a caller acts \
         for,\nsubject = {} # found by matching the token's subject against this column\n",
        string(&subject.name),
    );

    let mut open: Vec<_> = owners.iter().filter_map(|(name, owner)| Some((candidates.get(*name)?, owner))).collect();
    open.sort_by_key(|(_, owner)| owner.lengths().into_iter().max());
    for (candidate, owner) in &open {
        candidate.write(owner, &mut draft, |name| owners.contains_key(name))?;
    }
    // The principal's own row comes first, and makes the dullest example.
    let with_tools = open.iter().filter(|(it, _)| tools::obstacle(it.table).is_none());
    draft.tool = with_tools.take(2).last().map(|(it, _)| format!("list_{}", it.noun.plural()));
    let is_closed = |table: &&Arc<Table>| !model.record_of(table).is_some_and(|it| owners.contains_key(&*it.name));
    let closed = catalog.tables().filter(|table| table.on_path || !table.columns.is_empty()).filter(is_closed);
    draft.closed = closed.filter(|table| table.parents.is_empty()).map(ToString::to_string).collect();
    if !draft.closed.is_empty() {
        draft.config += "\n# These have no clear owner, or look confidential, so no tool can read them. To open one, \
                         add\n# [records.NAME] with its `table` here, and a rule for it to policy.cedar.\n";
        draft.config.extend(draft.closed.iter().map(|table| format!("#   {}\n", safe(table))));
    }
    Ok(draft)
}

impl Candidate<'_> {
    fn write(&self, owner: &Owner, draft: &mut Draft, is_open: impl Fn(&str) -> bool) -> std::fmt::Result {
        let (table, name, config) = (self.table, self.noun.record_type(), &mut draft.config);
        writeln!(config, "\n[records.{name}]\ntable = {}", string(self.declaration.table.as_deref().unwrap_or("")))?;
        for (link, it) in self.declaration.links.iter().filter(|(_, link)| is_open(&link.to)) {
            writeln!(config, "links.{} = {{ column = {}, to = \"{}\" }}", key(link), string(&it.column), it.to)?;
        }
        let secrets: Vec<_> = table.columns.iter().filter(|it| is_masked(table, it)).map(|it| &it.name).collect();
        if !secrets.is_empty() {
            writeln!(config, "masks = {{ {UNMASK} = {} }} # NULL unless the policy permits this", strings(secrets))?;
        }
        if let Some(reason) = tools::obstacle(table) {
            writeln!(config, "# It has no tools, because {reason}.")?;
        } else {
            tools::write(config, table, &self.noun)?;
        }

        let (rule, condition) = (self.noun.plural().replace('_', "-"), owner.condition("resource"));
        let note = match owner {
            Owner::All(parents) if parents.len() > 1 => {
                "// Several keys lead to an owner, and all must lead to the caller.\n"
            }
            _ => "",
        };
        writeln!(draft.policy, "\n{note}@id(\"own-{rule}\")")?;
        writeln!(draft.policy, "permit (principal, action == Action::\"read\", resource is {name})")?;
        writeln!(draft.policy, "when {{ {condition} }};")?;
        draft.open.push(table.to_string());
        Ok(())
    }
}

/// By the names of their record types.
fn candidates(catalog: &Catalog) -> BTreeMap<String, Candidate<'_>> {
    let usable = |table: &&Arc<Table>| table.kind != TableKind::View && !table.primary_key.is_empty();
    let tables = catalog.tables().filter(usable).filter(|table| table.parents.is_empty());
    let mut nouns = Nouns::default();
    let named: Vec<_> = tables.map(|table| (&**table, nouns.of(&table.to_string()))).collect();
    let declarations: Vec<_> = named.iter().map(|(table, _)| declare(catalog, table, &named)).collect();
    let candidate = |((table, noun), declaration)| Candidate { table, noun, declaration };
    named.into_iter().zip(declarations).map(candidate).map(|it| (it.noun.record_type(), it)).collect()
}

/// Older schemas put foreign keys on a table's partitions, so those are declared as the table's own links.
fn declare(catalog: &Catalog, table: &Table, named: &[(&Table, Noun)]) -> Declaration {
    let name = Some(table.to_string()).filter(|name| catalog.find(name).is_some_and(|found| **found == *table));
    let quoted = || format!("{}.{}", table.dialect.quote(&table.schema), table.dialect.quote(&table.name));
    let mut declaration = Declaration::table(name.unwrap_or_else(quoted));
    let parent = (table.schema.clone(), table.name.clone());
    for key in catalog.tables().filter(|it| it.parents.contains(&parent)).flat_map(|it| &it.foreign_keys) {
        if let [column] = &*key.columns
            && !table.foreign_keys.iter().any(|own| own.columns == key.columns)
            && let Some((to, noun)) = named.iter().find(|(to, _)| key.leads_to(to) && key.referenced == to.primary_key)
            && let Some(kind) = table.column(column).and_then(Column::kind)
            && to.primary_key.iter().all(|name| to.column(name).and_then(Column::kind) == Some(kind))
        {
            let link = column.strip_suffix("_id").filter(|short| table.column(short).is_none()).unwrap_or(column);
            declaration = declaration.link(link, column, &noun.record_type());
        }
    }
    declaration
}

fn people<'a>(catalog: &'a Catalog, name: Option<&str>) -> Result<&'a Table> {
    let names = || catalog.tables().map(ToString::to_string);
    ensure!(names().next().is_some(), "the database has no tables");
    if let Some(name) = name {
        let meant = || did_you_mean(name, names()).map(|it| format!(": did you mean `{it}`?")).unwrap_or_default();
        return Ok(catalog.find(name).with_context(|| format!("the database has no table `{name}`{}", meant()))?);
    }
    let tables = || catalog.tables().filter(|table| table.kind != TableKind::View);
    let likely: Vec<_> = tables().filter(|table| PEOPLE.contains(&&*identifier(&table.name, ""))).collect();
    let [only] = *likely else {
        let with_logins: Vec<_> = tables().filter(|it| login(it).is_some()).take(8).map(ToString::to_string).collect();
        let such_as = if with_logins.is_empty() { String::new() } else { format!(" ({}?)", with_logins.join(", ")) };
        bail!("which table holds the people whom agents act for{such_as}: name it with --principal TABLE");
    };
    Ok(only)
}

fn subject<'a>(table: &'a Table, name: Option<&str>) -> Result<&'a Column> {
    let column = match (name, &*table.primary_key) {
        (Some(name), _) => table.column(name),
        (None, [key]) => login(table).or(table.column(key)),
        (None, _) => login(table),
    };
    let is_usable = |column: &&Column| tools::parameter_type(column).is_some();
    column.filter(is_usable).with_context(|| {
        let usable: Vec<_> = table.columns.iter().filter(is_usable).map(|column| &*column.name).collect();
        format!("--subject must name a column of `{table}` that holds text or integers: {}", usable.join(", "))
    })
}

fn login(table: &Table) -> Option<&Column> {
    SUBJECTS.iter().find_map(|name| table.columns.iter().find(|column| identifier(&column.name, "") == *name))
}
