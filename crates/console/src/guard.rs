//! The middleware that every request passes before its handler.

use std::{collections::HashMap, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use k8s_openapi::api::authentication::v1::UserInfo;
use nigari_model::links::ConsoleUrl;
use subtle::ConstantTimeEq;

use crate::{
    Console,
    failure::{Failure, Reply},
    pages, peers,
    rights::{self, Visitor},
    session::{Proof, Session},
};

const FORM_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // Under `no-referrer` a browser would send its own forms with no origin.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The fields of a posted form.
#[derive(Clone, Default)]
pub struct Form(HashMap<String, String>);

impl Form {
    pub fn field(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    /// The rest of each name that starts with `prefix`, and its value.
    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }
}

fn only_reads(request: &Request) -> bool {
    [Method::GET, Method::HEAD].contains(request.method())
}

/// For all requests: refuses writes from other sites, reads the form, and sets the headers that confine a page.
pub async fn protect(State(console): State<Console>, mut request: Request, next: Next) -> Response {
    let answer = async {
        if !only_reads(&request) {
            if !is_from_here(request.headers(), console.url.as_ref()) {
                return Err(Failure::denied(
                    "The request did not come from a page of this console. Behind a proxy, set console.url.",
                ));
            }
            let body = to_bytes(std::mem::replace(request.body_mut(), Body::empty()), FORM_BYTES).await;
            let body = body.map_err(|_| Failure::malformed("The form is too large."))?;
            request.extensions_mut().insert(Form(url::form_urlencoded::parse(&body).into_owned().collect()));
        }
        Ok(next.run(request).await)
    };
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, answer).await.unwrap_or_else(|late| Err(Failure::fault(late)));
    let mut response = explain(answer.into_response(), None, "/");
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn is_from_here(headers: &HeaderMap, url: Option<&ConsoleUrl>) -> bool {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let Some(origin) = text(header::ORIGIN.as_str()) else { return false };
    let is_host = origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(header::HOST.as_str()));
    (is_host || url.is_some_and(|url| url.origin() == origin))
        && text("sec-fetch-site").is_none_or(|site| site == "same-origin")
}

/// For all but signing in and assets: finds the [`Visitor`], and checks a form's token.
pub async fn require_session(State(console): State<Console>, mut request: Request, next: Next) -> Reply {
    // A form is posted to its own page, so that page is the place to come back to.
    let here = request.uri().path_and_query().map_or("/", |it| it.as_str()).to_owned();
    let Some(visitor) = identify(&console, request.headers()).await? else {
        let next = String::from_iter(url::form_urlencoded::byte_serialize(local_path(&here).as_bytes()));
        return Ok(Redirect::to(&format!("/sign-in?next={next}")).into_response());
    };
    let back = if only_reads(&request) { "/" } else { local_path(&here) };
    let token = request.extensions().get::<Form>().map_or("", |form| form.field("token"));
    let response = if only_reads(&request) || bool::from(token.as_bytes().ct_eq(visitor.form_token.as_bytes())) {
        request.extensions_mut().insert(visitor.clone());
        next.run(request).await
    } else {
        Failure::denied("The form is from another session. Load its page again.").into_response()
    };
    Ok(explain(response, Some(&visitor), back))
}

pub async fn identify(console: &Console, headers: &HeaderMap) -> Reply<Option<Visitor>> {
    let Some(session) = console.jar.get::<Session>(headers, nigari_util::clock::now()) else { return Ok(None) };
    let stored = console.sessions.find(&session.form_token).await.map_err(Failure::fault)?;
    let Some(proof) = stored.and_then(|stored| console.jar.proof(&session, stored.encrypted_proof.as_deref())) else {
        return Ok(None);
    };
    visitor_with(console, proof, session.form_token).await
}

/// `None` if the proof is a token that the cluster no longer accepts.
pub async fn visitor_with(console: &Console, proof: Proof, form_token: String) -> Reply<Option<Visitor>> {
    let user = match proof.clone() {
        Proof::Token(token) => rights::owner_of(console.store.client(), &token).await?,
        Proof::IdentityProvider { name, groups } => {
            Some(UserInfo { username: Some(name), groups: Some(groups), ..UserInfo::default() })
        }
    };
    Ok(user.map(|user| Visitor { caller: console.caller(user), proof, form_token }))
}

fn explain(mut response: Response, visitor: Option<&Visitor>, back: &str) -> Response {
    match response.extensions_mut().remove::<Failure>() {
        Some(failure) => (failure.status, pages::failure(&failure, visitor, back)).into_response(),
        None => response,
    }
}

/// `target` if it is one of our pages, and otherwise the first page. Its length is limited so that the head of a redirect
/// stays under 4 KiB, even with every byte escaped.
pub fn local_path(target: &str) -> &str {
    let pages = ["/?", "/graph", "/terraforms/", "/runs/", "/sets/", "/history", peers::GRANT_PATH];
    let is_page = pages.iter().any(|start| target.starts_with(start));
    let is_plain =
        target.len() <= 1_000 && target.bytes().all(|byte| byte.is_ascii_graphic() && !br#"\""#.contains(&byte));
    if is_page && is_plain && !target.contains("//") { target } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_in_the_console() {
        for elsewhere in ["//a.test", "https://a.test", "/\\a.test", "/\t/a.test", "/runs/..//a.test", "/sign-out", ""]
        {
            assert_eq!(local_path(elsewhere), "/");
        }
        for page in ["/runs/team/app-1", "/?q=a%20b", "/history/team/app", "/sets/team/infra"] {
            assert_eq!(local_path(page), page);
        }
    }
}
