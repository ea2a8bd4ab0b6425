//! Starting and ending a session.

use axum::{
    Extension,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
};
use nigari_util::{random, text};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{
    Console,
    failure::{Failure, Reply},
    guard::{self, Form, local_path},
    oidc::{Attempt, IdentityProvider, User},
    pages,
    rights::{self, Visitor},
    session::{Proof, Session},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    next: String,
    state: String,
    code: String,
    error: String,
    error_description: String,
}

pub async fn show(State(console): State<Console>, headers: HeaderMap, Query(query): Query<Parameters>) -> Reply {
    let next = local_path(&query.next);
    Ok(match guard::identify(&console, &headers).await? {
        // Another tab has signed in meanwhile.
        Some(_) if !query.next.is_empty() => Redirect::to(next).into_response(),
        _ => pages::sign_in::page(console.identity_provider.as_ref(), next, None).into_response(),
    })
}

fn refuse(console: &Console, next: &str, why: &str) -> Response {
    let page = pages::sign_in::page(console.identity_provider.as_ref(), next, Some(&text::sentence(why)));
    (StatusCode::FORBIDDEN, page).into_response()
}

async fn admit(console: &Console, headers: &HeaderMap, user: &str, proof: Proof, next: &str) -> Reply {
    // A new session would invalidate the forms of a tab that has signed in already.
    if guard::identify(console, headers).await?.is_some_and(|visitor| visitor.proof == proof) {
        return Ok(Redirect::to(next).into_response());
    }
    let (form_token, now) = (random::random_hex::<16>(), nigari_util::clock::now());
    let Some((cookie, stored_proof)) = console.jar.put_session(proof, &form_token, now) else {
        let why = "Your groups exceed the 48 KB that a session can hold. An administrator can list the groups that matter \
                   in console.oidc.allowedGroups";
        return Ok(refuse(console, next, why));
    };
    console.sessions.begin(&form_token, user, stored_proof, now).await.map_err(Failure::fault)?;
    Ok((cookie, Redirect::to(next)).into_response())
}

pub async fn with_token(State(console): State<Console>, headers: HeaderMap, Extension(form): Extension<Form>) -> Reply {
    let (token, next) = (form.field("bearer"), local_path(form.field("next")));
    if console.identity_provider.is_some() {
        return Ok(refuse(&console, next, "This console signs in through its identity provider, and takes no token"));
    }
    match rights::owner_of(console.store.client(), token).await?.and_then(|user| user.username) {
        Some(user) => admit(&console, &headers, &user, Proof::Token(token.into()), next).await,
        None => Ok(refuse(&console, next, "The cluster does not accept this token. It may have expired")),
    }
}

fn identity_provider(console: &Console) -> Reply<&IdentityProvider> {
    console.identity_provider.as_ref().ok_or_else(|| Failure::missing("This console has no OpenID Connect provider."))
}

pub async fn start(State(console): State<Console>, headers: HeaderMap, Query(query): Query<Parameters>) -> Reply {
    let attempt = Attempt::new(local_path(&query.next));
    Ok(match identity_provider(&console)?.authorization_url(&console.store, &attempt).await {
        Ok(url) => {
            (console.jar.add(&headers, &attempt, nigari_util::clock::now()), Redirect::to(url.as_str())).into_response()
        }
        Err(error) => fail(&console, &attempt, &error),
    })
}

pub async fn finish(State(console): State<Console>, headers: HeaderMap, Query(query): Query<Parameters>) -> Reply {
    let provider = identity_provider(&console)?;
    let mut attempts = console.jar.all::<Attempt>(&headers, nigari_util::clock::now()).into_iter();
    let Some((slot, attempt)) = attempts.find(|(_, it)| it.state.as_bytes().ct_eq(query.state.as_bytes()).into())
    else {
        return Ok(refuse(&console, "/", "This sign-in took too long, or began in another browser. Start again"));
    };
    let response = match query.error.as_str() {
        "" => match provider.redeem(&console.store, &attempt, &query.code).await {
            Ok(User { name, groups }) => {
                admit(&console, &headers, &name, Proof::IdentityProvider { name: name.clone(), groups }, &attempt.next)
                    .await?
            }
            Err(error) => fail(&console, &attempt, &error),
        },
        error => {
            let answer = format!("{}: {}", text::clip(error, 60), text::clip(&query.error_description, 300));
            refuse(
                &console,
                &attempt.next,
                &format!("The identity provider answered {}", answer.trim_end_matches(": ")),
            )
        }
    };
    Ok((console.jar.clear::<Attempt>(slot), response).into_response())
}

/// Whoever reads the page has not signed in, so the causes go only to the log.
fn fail(console: &Console, attempt: &Attempt, error: &anyhow::Error) -> Response {
    tracing::warn!("a sign-in failed: {}", text::one_line(&format!("{error:#}")));
    refuse(console, &attempt.next, &format!("Signing in failed: {error}"))
}

pub async fn sign_out(State(console): State<Console>, Extension(visitor): Extension<Visitor>) -> Reply {
    console.sessions.end(&visitor.form_token).await.map_err(Failure::fault)?;
    Ok((console.jar.clear::<Session>(0), Redirect::to("/sign-in")).into_response())
}
