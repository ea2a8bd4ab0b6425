//! Who may write, when Gitea will not say so outright. The cluster tests try the rest against a real Gitea.

use axum::{Json, Router, http::StatusCode, routing::get};
use serde_json::{Value, json};

use super::{client_for, serve, token};
use crate::{
    api::forge::Provider,
    forge::{ForgeError, User},
};

/// Asks about a writer, a reader who can be assigned issues, and an outsider.
async fn answers(teams: (StatusCode, Value)) -> Vec<Result<bool, ForgeError>> {
    let assignees = json!([{"id": 1, "login": "writer"}, {"id": 2, "login": "reader"}]);
    let api = Router::new()
        .route("/repos/team/infra/collaborators/{user}/permission", get(StatusCode::FORBIDDEN))
        .route("/repos/team/infra/assignees", get(Json(assignees)))
        .route("/repos/team/infra/teams", get((teams.0, Json(teams.1))))
        .route("/teams/10/members/writer", get("{}"))
        .route("/teams/20/members/reader", get("{}"));
    let url = serve(Router::new().nest("/api/v1", api));
    let forge = client_for(&format!("{url}/team/infra"), Provider::Gitea, token("hunter2"));
    let users = [(1, "writer"), (2, "reader"), (3, "outsider")].map(|(id, login)| User { id, login: login.into() });
    futures::future::join_all(users.iter().map(|user| forge.can_write(user))).await
}

#[tokio::test]
async fn in_a_person_s_repository_the_assignees_are_the_writers() {
    assert_eq!(answers((StatusCode::METHOD_NOT_ALLOWED, json!({}))).await, [Ok(true), Ok(true), Ok(false)]);
}

#[tokio::test]
async fn in_an_organisation_an_assignee_may_be_only_a_reader() {
    let teams =
        json!([{"id": 10, "units_map": {"repo.code": "write"}}, {"id": 20, "units_map": {"repo.code": "read"}}]);
    let answers = answers((StatusCode::OK, teams)).await;
    assert!(
        matches!(&answers[..], [Ok(true), Err(ForgeError::Denied(why)), Ok(false)] if why.contains("administrator")),
        "{answers:?}"
    );
}
