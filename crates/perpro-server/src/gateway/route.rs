//! The body of a call to something that lives elsewhere: send it, then filter what comes back.

use std::sync::Arc;

use http::HeaderMap;
use perpro::{Call, Caller, Effects, Failure, Perpro, Refusal, policy::rule};
use perpro_sql::Model;
use serde_json::{Map, Value as Json};

use super::{
    fault::Fault,
    offer::Offer,
    output::{Output, Raw},
    progress::Relay,
    reply_bytes,
    sieve::{Sieve, Unfit},
    source::Source,
    statement::{self, Signer},
};
use crate::{
    Config,
    config::{ParamType, ToolConfig},
    site,
};

pub struct Route {
    pub offer: Offer,
    name: String,
    source: Source,
    signer: Option<Arc<Signer>>,
    /// `None` where the result is handed on whole.
    sieve: Option<Sieve>,
    /// Whether only the result shows if the caller may know of the record. Any answer without it is then the same
    /// denial, since an error could tell a missing record from a foreign one.
    is_about_one: bool,
    /// The variables of a URI template that `params` declares as integers.
    integers: Vec<String>,
    result_bytes: usize,
    reply_bytes: usize,
}

impl Route {
    pub fn new(config: &Config, source: Source, offer: Offer, signer: Option<Arc<Signer>>) -> Self {
        let (name, result_bytes, reply_bytes) = (offer.name(), config.limits.result_bytes, reply_bytes(config));
        Self {
            offer,
            name,
            source,
            signer,
            sieve: None,
            is_about_one: false,
            integers: Vec::new(),
            result_bytes,
            reply_bytes,
        }
    }

    /// The route as its guard changes it.
    pub fn under(self, guard: &ToolConfig, sieve: Option<Sieve>, model: &Model) -> Self {
        let has_no_table = |name: &str| model.record(name).is_some_and(|record| record.table.is_none());
        let is_deferred = guard.resource.0.iter().any(|resource| has_no_table(&resource.record_type));
        let params = guard.params.iter().flat_map(|params| &params.0);
        Self {
            offer: self.offer.under(guard),
            is_about_one: sieve.as_ref().is_some_and(|sieve| sieve.is_single() || is_deferred),
            integers: params.filter(|(_, it)| it.kind() == ParamType::Integer).map(|(name, _)| name.clone()).collect(),
            sieve,
            ..self
        }
    }

    /// The arguments in a URI, if this is a resource that has it.
    pub fn matches(&self, uri: &str) -> Option<Map<String, Json>> {
        let mut arguments = self.source.uri()?.read(uri)?;
        for (_, value) in arguments.iter_mut().filter(|(name, _)| self.integers.contains(name)) {
            *value = value.as_str().and_then(|text| text.parse::<i64>().ok()).map_or(value.take(), Json::from);
        }
        Some(arguments)
    }

    /// Whether this is a resource that its upstream could take `uri` for.
    pub fn resembles(&self, uri: &str) -> bool {
        self.source.uri().is_some_and(|template| template.resembles(uri))
    }

    /// How much of its URI is fixed text.
    pub fn fixed_length(&self) -> usize {
        self.source.uri().map_or(0, |template| template.fixed_length())
    }

    /// The URI that these arguments make, if this is a resource.
    pub fn address(&self, arguments: &Json) -> Option<String> {
        self.source.address(arguments)
    }

    pub async fn run<T: Output>(&self, perpro: &Perpro, caller: &Caller, arguments: Json) -> Result<T, Refusal> {
        let progress = Relay::current(self.sieve.is_some());
        site::invoke(perpro, caller, &self.name, arguments, |call| self.body(call, progress.clone())).await
    }

    async fn body<T: Output>(&self, call: Call, progress: Option<Relay>) -> Result<T, Failure> {
        call.preparing();
        let mut headers = HeaderMap::new();
        if let Some((signer, audience)) = self.signer.as_ref().zip(self.source.audience()) {
            headers.insert(statement::HEADER, signer.sign(&call, audience)?);
        }
        let has_effects = call.guard().effects() != Effects::None;
        if has_effects {
            self.require_some_permit(&call)?;
            call.sending()?;
        }
        let output = match self.source.send(&call, headers, progress, self.reply_bytes).await {
            Ok(raw) => self.output(&call, &raw).await,
            Err(fault) => Err(Unfit::Fault(fault)),
        };
        let output = output.map_err(|unfit| self.failure(&call, unfit, has_effects))?;
        // A read may have left a resource for its result to vouch for. This denies it if the result did not.
        call.sending()?;
        Ok(output)
    }

    /// With no resource there is no record to ask about, but the policy may permit the action on none at all.
    fn require_some_permit(&self, call: &Call) -> Result<(), Failure> {
        for record_type in self.sieve.iter().flat_map(Sieve::types).filter(|_| call.guard().resources().is_empty()) {
            if call.filter(record_type, call.guard().action())?.is_none() {
                return Err(call.deny(rule::TOOL_NOT_PERMITTED).into());
            }
        }
        Ok(())
    }

    async fn output<T: Output>(&self, call: &Call, raw: &Raw) -> Result<T, Unfit> {
        let Some(sieve) = &self.sieve else { return T::whole(raw).map_err(Unfit::Fault) };
        let mut first = None;
        for json in raw.data(sieve.is_list()).map_err(Unfit::Fault)? {
            match sieve.sift(call, &json, self.result_bytes).await {
                Ok(json) => return T::filtered(json, self.source.address(call.arguments())).ok_or(Unfit::Foreign),
                Err(unfit @ (Unfit::Shape(_) | Unfit::Foreign)) => drop(first.get_or_insert(unfit)),
                Err(unfit) => return Err(unfit),
            }
        }
        Err(first.unwrap_or(Unfit::Shape("it has no valid JSON, or several texts".into())))
    }

    fn failure(&self, call: &Call, unfit: Unfit, has_effects: bool) -> Failure {
        let deny = |rule| call.deny(if self.is_about_one { rule::OUT_OF_SCOPE_RECORD } else { rule }).into();
        match unfit {
            Unfit::Denied(denied) => denied.into(),
            Unfit::Foreign => deny(rule::OUT_OF_SCOPE_RECORD),
            Unfit::Shape(problem) => {
                tracing::warn!(tool = self.name, %problem, "a result was withheld");
                deny(rule::UNSCOPED_DERIVED_RESULT)
            }
            Unfit::TooLarge if has_effects || self.is_about_one => deny(rule::UNSCOPED_DERIVED_RESULT),
            Unfit::TooLarge => Fault::TooLarge.into_failure(false),
            Unfit::Fault(fault) => {
                tracing::warn!(tool = self.name, error = fault.for_log(), "a call failed");
                match fault {
                    Fault::Tool if has_effects => call.failed_partway(),
                    _ if fault.surely_failed() => call.nothing_happened(),
                    _ => {}
                }
                let may_tell = fault.is_answer() && self.is_about_one && !has_effects;
                if may_tell { deny(rule::OUT_OF_SCOPE_RECORD) } else { fault.into_failure(has_effects) }
            }
        }
    }
}
