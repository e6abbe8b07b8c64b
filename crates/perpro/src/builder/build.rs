//! Checks what was declared against the database and against itself.

use std::{collections::BTreeMap, sync::Arc};

use perpro_db::{Database, Options};
use perpro_policy::{Filter, Policy, Question, Schema, rule};
use perpro_sql::{Declaration, Model, Rewriter};
use perpro_store::Store;

use super::{BuildError, Builder, Connect, Flaw, Rules};
use crate::{
    Data, Perpro, Unguarded, answers::Answers, authority::Authority, envelope::facts, guard::BUILT_IN, handle::Core,
    tool::Tool,
};

impl Builder {
    /// Checks everything, and opens the store.
    pub async fn build(mut self) -> Result<Perpro, BuildError> {
        let data = match self.database.take() {
            None => None,
            Some(Connect::Modelled(data)) => Some(data),
            Some(Connect::Open(database)) => Some(Data::read(database, &self.records, &self.functions).await?),
            Some(Connect::Url(url)) => {
                let database = Database::open(&url, Options::default()).await.map_err(unreachable)?;
                Some(Data::read(database, &self.records, &self.functions).await?)
            }
        };
        let mut schema = self.schema(data.as_ref())?;
        let store = match self.store.take() {
            Some(store) => store,
            None => Store::in_folder(".perpro").await.map_err(unusable)?,
        };
        if store.database().file().is_some_and(|file| data.as_ref().and_then(|it| it.database.file()) == Some(file)) {
            let fix = "give the store a file of its own, so that no rollback or statement reaches the ledger";
            return Err(Flaw::new(&["store", "url"], "the store is in the application's own SQLite file", fix).into());
        }
        let redactor = store.redactor().clone().with_names(&self.redact).with_secrets(&self.secrets);

        let (mut tools, mut flaws) = (foldhash::HashMap::default(), Vec::new());
        for (name, guard) in std::mem::take(&mut self.guards) {
            let redactor = redactor.clone().with_names(&guard.redact);
            let made = async {
                let tool = Tool::new(&name, guard, &schema.types, data.as_ref(), redactor)?;
                Ok((facts::declare(&name, &tool, data.as_ref()).await?, tool))
            };
            match made.await {
                Ok(_) if tools.contains_key(&name) => {
                    flaws.push(Flaw::new(&["tools", &name], "this tool has two guards", "keep one"));
                }
                Ok((action, tool)) => {
                    let parameters = tool.parameters.as_ref().map(|parameters| parameters.record_type.clone());
                    schema.tools.insert(name.clone(), parameters.unwrap_or_default());
                    self.actions.push(action);
                    tools.insert(name, Arc::new(tool));
                }
                Err(flaw) => flaws.push(flaw),
            }
        }
        for (name, reason) in &self.exemptions {
            let at = ["exemptions", name];
            if tools.insert(name.clone(), Arc::new(Tool::bypassing(rule::EXEMPT_TOOL, redactor.clone()))).is_some() {
                flaws.push(Flaw::new(&at, format!("`{name}` has a guard too"), "keep the guard or the exemption"));
            } else if reason.trim().is_empty() {
                flaws.push(Flaw::new(&at, "an exemption needs a reason", "say why it is safe with no guard"));
            }
        }
        if !flaws.is_empty() {
            return Err(BuildError(flaws));
        }
        let named = self.actions.iter().map(|action| action.name.clone());
        schema.actions.extend(named.filter(|name| !BUILT_IN.contains(&&**name)));
        self.check_exempt_actions(&schema)?;

        let (policy, text, warnings) = compile(self.policy, &schema)?;
        let principals = self.principals.source(&schema, data.as_ref(), &*policy)?;
        self.recorders.into_iter().for_each(|recorder| store.on_entry(recorder));
        let policy_id = match text {
            Some(text) => Some(store.record_policy(&text).await.map_err(unusable)?),
            None => None,
        };
        let unguarded = self.unguarded == Unguarded::AllowWithWarning;
        Ok(Perpro(Arc::new(Core {
            authority: Authority::new(store.clone(), self.delegation, self.actions, schema.types.clone()),
            unguarded: unguarded.then(|| Arc::new(Tool::bypassing(rule::UNGUARDED_TOOL, redactor.clone()))),
            exemptions: self.exemptions,
            reads_survive_the_ledger: self.reads_survive_the_ledger,
            answers: Answers::new(),
            trials: Default::default(),
            #[cfg(feature = "sqlx")]
            host: self.host,
            #[cfg(feature = "sqlx")]
            statements: Default::default(),
            policy,
            policy_id,
            schema,
            principals,
            data,
            tools,
            store,
            redactor,
            warnings,
        })))
    }

    /// The record types, and the actions of their masks.
    fn schema(&self, data: Option<&Data>) -> Result<Schema, Flaw> {
        let model = match data {
            Some(data) => &**data.rewriter.model(),
            None => &Model::new(None, &self.records)?,
        };
        let mut types = model.types();
        for (name, shape) in &self.types {
            if types.insert(name.clone(), shape.clone()).is_some() {
                return Err(Flaw::new(&["records", name], "it is declared twice", "keep the table or the Rust type"));
            }
        }
        let principal = self.principals.declare(&mut types)?;
        Ok(Schema { principal, types, tools: BTreeMap::new(), actions: model.actions() })
    }

    fn check_exempt_actions(&self, schema: &Schema) -> Result<(), Flaw> {
        let known = || BUILT_IN.into_iter().chain(["*"]).chain(schema.actions.iter().map(|name| &**name));
        match self.delegation.exempt.iter().find(|name| !known().any(|known| known == *name)) {
            Some(name) => Err(Flaw::unknown(&["delegation", "exempt"], "action", name, known(), "remove it")),
            None => Ok(()),
        }
    }
}

impl Data {
    /// Reads the database's catalog, and checks the record types against it. Statements may call `functions`.
    pub async fn read(
        database: Database,
        records: &BTreeMap<String, Declaration>,
        functions: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Flaw> {
        let model = Model::new(perpro_sql::Catalog::read(&database).await.map_err(unreachable)?, records)?;
        Ok(Self { database, rewriter: Rewriter::new(model, functions) })
    }
}

type Compiled = (Arc<dyn Policy>, Option<String>, Vec<Flaw>);

/// The policy, its text if it has one, and its warnings.
fn compile(rules: Option<Rules>, schema: &Schema) -> Result<Compiled, BuildError> {
    match rules {
        Some(Rules::Rust(policy)) => Ok((policy, None, Vec::new())),
        #[cfg(feature = "cedar")]
        Some(Rules::Cedar(text)) => {
            let cedar = perpro_policy::Cedar::new(&text, schema).map_err(|errors| BuildError::from_iter(errors.0))?;
            let warnings = cedar.warnings().iter().cloned().map(Flaw::from).collect();
            Ok((Arc::new(cedar), Some(text), warnings))
        }
        None if schema.tools.is_empty() => Ok((Arc::new(|_: &Question<'_>, _: &str| Filter::None), None, Vec::new())),
        None => Err(Flaw::new(&["policy"], "there are guards but no policy", "give one in Cedar or in Rust").into()),
    }
}

fn unreachable(error: perpro_db::Error) -> Flaw {
    Flaw::new(&["database", "url"], format!("the database cannot be read: {error}"), "")
}

fn unusable(error: perpro_store::Error) -> Flaw {
    Flaw::new(&["store"], error, "")
}
