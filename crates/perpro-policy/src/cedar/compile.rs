//! Validating each rule, and filing it under the actions and types that it covers.
//!
//! Cedar's `Validator` checks every rule against every action and type, which takes seconds for a large schema. Here
//! its type checker is given only the pairs that a rule's scope admits.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use cedar_policy_core::{
    ast::{ActionConstraint, Effect, EntityType, Expr, ExprKind, PrincipalOrResourceConstraint, Template, Var},
    extensions::Extensions,
    validator::{
        ValidationMode, Validator, ValidatorSchema, confusable_string_checks,
        typecheck::{PolicyCheck, Typechecker},
        types::RequestEnv,
    },
};

use super::{
    Cedar, CedarError, Index, Rule,
    condition::Condition,
    lower::{Findings, Lowering},
    parse,
    vocabulary::{Declared, Vocabulary},
};
use crate::{Name, Selection, action};

pub(super) fn compile(source: &str, vocabulary: &Vocabulary<'_>) -> Result<Cedar, Vec<CedarError>> {
    let policies = parse::parse(source)?;
    let schema_error = |message| vec![CedarError { message, span: None, fix: None }];
    let principal = &vocabulary.schema.principal;
    let principal = vocabulary
        .record_type(principal)
        .ok_or_else(|| schema_error(format!("the principal's type `{principal}` is not a record type")))?;
    let (schema, _) = ValidatorSchema::from_cedarschema_str(&vocabulary.to_string(), Extensions::all_available())
        .map_err(|error| schema_error(format!("the record types and tools do not make a Cedar schema: {error}")))?;

    let compiler = Compiler::new(vocabulary, principal, &schema);
    let reads = Selection { fields: principal.shape.key.iter().cloned().collect(), ..Selection::default() };
    let mut cedar = Cedar { rules: empty_index(vocabulary), reads, warnings: Vec::new() };
    let mut errors = Vec::new();
    for (name, template) in parse::named(&policies, source, &mut errors) {
        errors.extend(compiler.add(&mut cedar, &name, template).err().into_iter().flatten());
    }
    let confusing = confusable_string_checks(policies.all_templates());
    cedar.warnings.extend(confusing.map(|warning| CedarError::from_cedar(&warning)));
    cedar.warnings.sort_by_key(CedarError::position);
    if errors.is_empty() { Ok(cedar) } else { Err(errors) }
}

struct Compiler<'a> {
    vocabulary: &'a Vocabulary<'a>,
    principal: Declared<'a>,
    schema: &'a ValidatorSchema,
    /// For each action, the requests by type of resource.
    requests: BTreeMap<&'a str, BTreeMap<&'a EntityType, Request<'a>>>,
}

/// An action on one type.
struct Request<'a> {
    action: &'a str,
    resource: Declared<'a>,
    environment: RequestEnv<'a>,
}

impl<'a> Compiler<'a> {
    fn new(vocabulary: &'a Vocabulary<'a>, principal: Declared<'a>, schema: &'a ValidatorSchema) -> Self {
        let mut requests = BTreeMap::<_, BTreeMap<_, _>>::new();
        for environment in schema.unlinked_request_envs(ValidationMode::Strict) {
            if let RequestEnv::DeclaredAction { action, resource: cedar_type, .. } = environment
                && let Some(resource) = vocabulary.resolve(cedar_type)
            {
                let action = action.eid().as_ref();
                requests.entry(action).or_default().insert(cedar_type, Request { action, resource, environment });
            }
        }
        Self { vocabulary, principal, schema, requests }
    }

    fn add(&self, cedar: &mut Cedar, name: &Name, template: &Template) -> Result<(), Vec<CedarError>> {
        let unknown = Validator::validate_entity_types_and_literals(self.schema, template);
        let unknown: Vec<_> = unknown.map(|error| CedarError::from_cedar(&error)).collect();
        if !unknown.is_empty() {
            return Err(unknown);
        }
        let (by_action, by_type) = (depends_on(template, Var::Action), depends_on(template, Var::Resource));
        let mut findings = Findings::new(&mut cedar.reads);
        let mut compiled = HashMap::new();
        for request in self.requests_in_scope(template) {
            let calls = request.action == action::CALL;
            let variant = (by_action.then_some(request.action), by_type.then_some((calls, request.resource.name)));
            let rule = match compiled.entry(variant) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.rule(name, template, request, &mut findings)?),
            };
            let rules = cedar.rules.get_mut(request.action).and_then(|rules| rules.get_mut(request.resource.name));
            if let (Some(rules), Some(rule)) = (rules, rule) {
                rules.push(Arc::clone(rule));
            }
        }
        findings.check_attributes()?;
        // A new site has its rule for `call` before it has a tool.
        let awaits_tools =
            compiled.is_empty() && self.vocabulary.schema.tools.is_empty() && covers(template, action::CALL);
        if compiled.values().all(Option::is_none) && !awaits_tools {
            let fix = "check that its action goes with its type, and that it compares records of one type";
            cedar.warnings.push(CedarError::new(template.loc(), format!("the rule `{name}` can never apply"), fix));
        }
        Ok(())
    }

    /// `None` if the rule never applies to such a request.
    fn rule(
        &self,
        name: &Name,
        template: &Template,
        request: &Request<'a>,
        findings: &mut Findings<'_>,
    ) -> Result<Option<Arc<Rule>>, Vec<CedarError>> {
        let checker = Typechecker::new(self.schema, ValidationMode::Strict);
        let typed = match checker.typecheck_by_single_request_env(template, &request.environment) {
            PolicyCheck::Success(typed) => typed,
            PolicyCheck::Irrelevant(errors, typed) if errors.is_empty() => typed,
            // The checker gives up without a word when its stack runs low.
            PolicyCheck::Fail(errors) if errors.is_empty() => {
                return Err(vec![CedarError::too_complex(template.loc())]);
            }
            PolicyCheck::Irrelevant(errors, _) | PolicyCheck::Fail(errors) => {
                return Err(errors.iter().map(|error| CedarError::from_cedar(error)).collect());
            }
        };
        let lowering = Lowering::new(self.vocabulary, self.principal, request.action, request.resource, findings);
        let condition = lowering.rule(&typed, template.loc()).map_err(|error| vec![error])?;
        if matches!(condition, Condition::Constant(false)) {
            return Ok(None);
        }
        let forbids = template.effect() == Effect::Forbid;
        Ok(Some(Arc::new(Rule { name: name.clone(), forbids, reads_now: findings.reads_now, condition })))
    }

    fn requests_in_scope(&self, template: &Template) -> Vec<&Request<'a>> {
        let mut types = match template.resource_constraint().as_inner() {
            PrincipalOrResourceConstraint::Is(only) | PrincipalOrResourceConstraint::IsIn(only, _) => {
                Some(vec![&**only])
            }
            _ => template.non_scope_constraints().and_then(required_types),
        };
        if let Some(types) = &mut types {
            types.sort();
            types.dedup();
        }
        let by_action = self.requests.iter().filter(|(action, _)| covers(template, action));
        by_action
            .flat_map(|(_, requests)| match &types {
                Some(types) => types.iter().filter_map(|name| requests.get(*name)).collect(),
                None => Vec::from_iter(requests.values()),
            })
            .collect()
    }
}

/// Whether the rule's scope admits the action.
fn covers(template: &Template, action: &str) -> bool {
    match template.action_constraint() {
        ActionConstraint::Eq(only) => action == AsRef::<str>::as_ref(only.eid()),
        ActionConstraint::In(listed) => listed.iter().any(|one| action == AsRef::<str>::as_ref(one.eid())),
        _ => true,
    }
}

/// The types outside which a condition is false before it reads anything, if it begins by naming them.
fn required_types(condition: &Expr) -> Option<Vec<&EntityType>> {
    match condition.expr_kind() {
        ExprKind::Is { expr, entity_type } if is_variable(expr, Var::Resource) => Some(vec![entity_type]),
        ExprKind::And { left, .. } => required_types(left),
        ExprKind::Or { left, right } => Some([required_types(left)?, required_types(right)?].concat()),
        _ => None,
    }
}

/// Whether the rule can differ between two actions, or two types, that are both in its scope.
fn depends_on(template: &Template, variable: Var) -> bool {
    let mut expressions = template.non_scope_constraints().into_iter().flat_map(Expr::subexpressions);
    let any_resource = matches!(template.resource_constraint().as_inner(), PrincipalOrResourceConstraint::Any);
    (variable == Var::Resource && !any_resource) || expressions.any(|expression| is_variable(expression, variable))
}

fn is_variable(expression: &Expr, variable: Var) -> bool {
    matches!(expression.expr_kind(), ExprKind::Var(found) if *found == variable)
}

fn empty_index(vocabulary: &Vocabulary<'_>) -> Index {
    let no_rules = |names: &BTreeMap<Name, _>| names.keys().map(|name| (name.clone(), Vec::new())).collect();
    let on_records = vocabulary.actions().into_iter().map(|action| (action.into(), no_rules(&vocabulary.schema.types)));
    on_records.chain([(action::CALL.into(), no_rules(&vocabulary.schema.tools))]).collect()
}
