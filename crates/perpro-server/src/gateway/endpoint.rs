//! A tool whose body is an HTTP request.

use std::time::Duration;

use http::{
    HeaderMap, HeaderName, HeaderValue, Method,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::{Map, Value as Json};
use tokio::time::timeout;
use url::Url;

use super::{
    fault::Fault,
    template::{self, Template, encoded, given, plain},
    web::{self, Client},
};
use crate::config::{HttpConfig, ParamType, Params};

pub struct Endpoint {
    /// The scheme, host and port, which no argument reaches.
    pub origin: String,
    client: Client,
    method: Method,
    path: Template,
    /// Each `name=value` of the URL.
    query: Vec<Template>,
    headers: Vec<(HeaderName, Template)>,
    /// The arguments that are added to the query.
    loose: Vec<String>,
    body: Option<Body>,
    timeout: Duration,
}

enum Body {
    Argument(String),
    Object(Vec<(String, Body)>),
    List(Vec<Body>),
    Fixed(Json),
}

impl Endpoint {
    pub fn new(config: &HttpConfig, params: &Params, client: Client, timeout: Duration) -> Result<Self, String> {
        let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let method = methods.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(&config.method));
        let method = method.ok_or("`method` must be GET, POST, PUT, PATCH or DELETE")?;
        let url = web::url(&config.url)?;
        let origin = url.origin().ascii_serialization();
        if origin.contains('{') || !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
            return Err("the URL may have arguments only in its path and query, and no user or fragment".into());
        }
        if config.url.contains("{+") {
            return Err("an argument is one segment of the URL: write `{name}`, with no `+`".into());
        }
        let path = Template::new(&url.path().replace("%7B", "{").replace("%7D", "}"));
        let pairs: Vec<_> = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).collect();
        let keys: Vec<_> = pairs.iter().filter_map(|pair| pair.split('=').next()).collect();
        let headers =
            config.headers.iter().map(|(name, value)| Ok((web::header(name, value)?.0, Template::new(value))));
        let headers = headers.collect::<Result<_, String>>()?;
        let (query, body) = (pairs.iter().copied().map(Template::new).collect(), config.body.as_ref().map(Body::new));
        let mut endpoint = Self { origin, client, method, path, query, headers, loose: Vec::new(), body, timeout };
        endpoint.check(params)?;
        let loose = params.0.keys().filter(|name| !endpoint.placed().any(|placed| placed == *name)).cloned();
        let loose: Vec<_> = loose.collect();
        match (&endpoint.body, &endpoint.method) {
            (Some(body), _) => {
                if let Some(name) = loose.iter().find(|name| !body.names().contains(&name.as_str())) {
                    return Err(format!(
                        "`{name}` would never be sent: put \"{{{name}}}\" in `body`, as a whole string"
                    ));
                }
            }
            (None, &Method::GET | &Method::DELETE) => endpoint.loose = loose,
            (None, _) => {
                let fields = loose.into_iter().map(|name| (name.clone(), Body::Argument(name)));
                endpoint.body = Some(Body::Object(fields.collect()));
            }
        }
        match keys.iter().find(|key| key.contains('{') || endpoint.loose.iter().any(|name| name == *key)) {
            Some(key) => Err(format!("an argument could override or choose `{key}` in the query")),
            None => Ok(endpoint),
        }
    }

    pub fn surely_writes(&self) -> bool {
        !matches!(self.method, Method::GET | Method::POST)
    }

    /// Adds to a schema what keeps arguments in their places, so that others are refused before anything is spent.
    pub fn constrain(&self, schema: &mut Map<String, Json>) {
        template::forbid(&self.path, template::NOT_A_SEGMENT, schema);
        self.headers.iter().for_each(|(_, value)| template::forbid(value, template::NOT_A_HEADER, schema));
    }

    /// Sends the request once, and gives the body of a successful reply.
    pub async fn send(&self, arguments: &Json, headers: HeaderMap, limit: usize) -> Result<String, Fault> {
        let request = self.request(arguments, headers);
        let (url, headers, body) = request.ok_or_else(|| Fault::Unreachable("the arguments make no request".into()))?;
        let exchange = async {
            let response = self.client.send(self.method.clone(), &url, headers, body).await?;
            match response.head.status {
                status if status.is_success() => web::body(response, limit).await,
                status => Err(Fault::Status(status)),
            }
        };
        timeout(self.timeout, exchange).await.unwrap_or(Err(Fault::Timeout))
    }

    fn request(&self, arguments: &Json, mut headers: HeaderMap) -> Option<(Url, HeaderMap, Vec<u8>)> {
        let path = self.path.fill(arguments, encoded)?;
        let mut url = web::url(&format!("{}{path}", self.origin)).ok().filter(|url| url.path() == path)?;
        let mut query: Vec<_> = self.query.iter().filter_map(|pair| pair.fill(arguments, encoded)).collect();
        for (name, value) in self.loose.iter().filter_map(|name| Some((name, given(arguments, name)?))) {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            query.extend(values.iter().map(|value| format!("{}={}", encoded(&name.as_str().into()), encoded(value))));
        }
        url.set_query(Some(&*query.join("&")).filter(|query| !query.is_empty()));
        let body = self.body.as_ref().and_then(|body| body.fill(arguments));
        let json = HeaderValue::from_static("application/json");
        headers.extend(body.as_ref().map(|_| (CONTENT_TYPE, json.clone())));
        headers.insert(ACCEPT, json);
        for (name, value) in self.headers.iter().filter_map(|(name, value)| Some((name, value.fill(arguments, plain)?)))
        {
            headers.insert(name, value.try_into().ok()?);
        }
        Some((url, headers, body.map(|body| body.to_string().into()).unwrap_or_default()))
    }

    /// The arguments that the URL and the headers name.
    fn placed(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().map(|(_, value)| value);
        self.query.iter().chain([&self.path]).chain(headers).flat_map(Template::names)
    }

    fn check(&self, params: &Params) -> Result<(), String> {
        let in_body = self.body.iter().flat_map(Body::names);
        if let Some(name) = self.placed().chain(in_body).find(|name| !params.0.contains_key(*name)) {
            return Err(format!("`{{{name}}}` is not one of the tool's `params`"));
        }
        for (name, param) in &params.0 {
            if matches!(param.kind(), ParamType::Array | ParamType::Json) && self.placed().any(|placed| placed == name)
            {
                return Err(format!("`{name}` is in the URL or a header, so it must be a plain value"));
            } else if param.may_be_absent() && self.path.names().any(|placed| placed == name) {
                return Err(format!("`{name}` is in the path, so it cannot be optional"));
            }
        }
        Ok(())
    }
}

impl Body {
    fn new(json: &Json) -> Self {
        let argument = json.as_str().and_then(|text| Template::new(text).only_name().map(String::from));
        match (argument, json) {
            (Some(name), _) => Self::Argument(name),
            (_, Json::Object(fields)) => {
                Self::Object(fields.iter().map(|(name, json)| (name.clone(), Self::new(json))).collect())
            }
            (_, Json::Array(items)) => Self::List(items.iter().map(Self::new).collect()),
            _ => Self::Fixed(json.clone()),
        }
    }

    fn names(&self) -> Vec<&str> {
        match self {
            Self::Argument(name) => vec![name],
            Self::Object(fields) => fields.iter().flat_map(|(_, body)| body.names()).collect(),
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
            Self::Fixed(_) => Vec::new(),
        }
    }

    /// Whatever stands for an absent argument is left out.
    fn fill(&self, arguments: &Json) -> Option<Json> {
        Some(match self {
            Self::Argument(name) => arguments.get(name)?.clone(),
            Self::Object(fields) => {
                fields.iter().filter_map(|(name, body)| Some((name, body.fill(arguments)?))).collect()
            }
            Self::List(items) => items.iter().filter_map(|body| body.fill(arguments)).collect(),
            Self::Fixed(json) => json.clone(),
        })
    }
}
