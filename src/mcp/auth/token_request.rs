//! Changes to the token requests that rmcp makes, for which it has no setting.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};

use super::params::{self, Params};

const FORM: &[u8] = b"application/x-www-form-urlencoded";

/// Of OAuth's requests, only one for a token is a form.
pub fn is_one(request: &Request) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(FORM))
}

pub fn add_params(request: &mut Request, params: &Params) {
    // A form is written as a query is.
    let mut url = request.url().clone();
    url.set_query(Some(&form_of(request)));
    params::add_to_query(&mut url, params);
    *request.body_mut() = Some(url.query().unwrap_or_default().to_owned().into());
}

/// A copy that has the client's secret in the form if `request` has it in a Basic header, and the other way round.
/// RFC 6749 encodes the id and the secret in the same way for both places.
pub fn with_secret_moved(request: &Request) -> Option<Request> {
    let mut copy = request.try_clone()?;
    let form = form_of(request);
    let moved = match copy.headers_mut().remove(AUTHORIZATION) {
        Some(header) => {
            let pair =
                String::from_utf8(BASE64_STANDARD.decode(header.as_bytes().strip_prefix(b"Basic ")?).ok()?).ok()?;
            let (id, secret) = pair.split_once(':')?;
            format!("{form}&client_id={id}&client_secret={secret}")
        }
        None => {
            let field = |start: &str| form.split('&').find_map(|field| field.strip_prefix(start));
            let pair = BASE64_STANDARD.encode(format!("{}:{}", field("client_id=")?, field("client_secret=")?));
            copy.headers_mut().insert(AUTHORIZATION, format!("Basic {pair}").try_into().ok()?);
            form.split('&').filter(|field| !field.starts_with("client_secret=")).collect::<Vec<_>>().join("&")
        }
    };
    *copy.body_mut() = Some(moved.into());
    Some(copy)
}

fn form_of(request: &Request) -> String {
    String::from_utf8_lossy(request.body().and_then(|body| body.as_bytes()).unwrap_or_default()).into_owned()
}
