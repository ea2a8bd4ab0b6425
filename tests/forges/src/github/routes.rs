//! The operations that are served.

use serde_json::{Value, json};

use super::{
    Api, Auth,
    auth::{APP_ID, INSTALLATION_ID},
    error,
    views::{Views, time},
};
use crate::{
    Role, Status,
    dialect::Dialect,
    http::{Reply, Request},
    world::World,
};

/// By their names in the schema.
pub const OPERATIONS: [&str; 12] = [
    "apps/get-authenticated",
    "apps/get-repo-installation",
    "apps/create-installation-access-token",
    "users/get-authenticated",
    "users/get-by-username",
    "pulls/list",
    "pulls/get",
    "issues/list-comments",
    "issues/create-comment",
    "issues/update-comment",
    "repos/get-collaborator-permission-level",
    "repos/create-commit-status",
];
const PAGE_SIZE: usize = 30;
const LONGEST_COMMENT: usize = 65_536;
const LONGEST_DESCRIPTION: usize = 140;

impl Api {
    /// Nothing stands for 404.
    pub(super) fn route(&mut self, world: &mut World, request: &Request) -> Option<Reply> {
        let (operation, path) = self.schema.find(request)?;
        if path.get("owner").is_some_and(|owner| format!("{owner}/{}", path["repo"]) != Self::REPOSITORY) {
            return None;
        }
        let (name, bearer) = (operation.name.as_str(), request.bearer().unwrap_or_default());
        if !if name.starts_with("apps/") { self.keys.is_app(bearer) } else { self.keys.is_live(bearer) } {
            return Some(error(401, "Bad credentials"));
        }
        let views = Views { example: &operation.example, auth: self.keys.auth };
        let body = request.json();
        let text = body["body"].as_str().unwrap_or_default();
        Some(match name {
            "apps/get-authenticated" => Reply::json(200, &views.with(json!({"id": APP_ID, "slug": "nigari"}))),
            "apps/get-repo-installation" => Reply::json(200, &views.with(json!({"id": INSTALLATION_ID}))),
            "apps/create-installation-access-token" if path["installation_id"] == INSTALLATION_ID.to_string() => {
                let (token, expiry) = self.keys.issue();
                Reply::json(201, &views.with(json!({"token": token, "expires_at": time(expiry)})))
            }
            "users/get-authenticated" if views.auth == Auth::App => {
                error(403, "Resource not accessible by integration")
            }
            "users/get-authenticated" => Reply::json(200, &views.with(views.user(Role::Nigari))),
            "users/get-by-username" => Reply::json(200, &views.with(views.user(views.role(&path["username"])?))),
            "pulls/list" => {
                let pulls = world.list_pulls(request.parameters().get("state").map_or("open", String::as_str), "open");
                world.paging(PAGE_SIZE).reply(request, &pulls, |pull| views.pull(world, pull))
            }
            "pulls/get" => Reply::json(200, &views.pull(world, world.find_pull(&path["pull_number"])?)),
            "issues/list-comments" => {
                let comments = world.comments_by_people(world.find_pull(&path["issue_number"])?.number);
                world.paging(PAGE_SIZE).reply(request, &comments, |comment| views.comment(comment))
            }
            "issues/create-comment" | "issues/update-comment" if text.chars().count() > LONGEST_COMMENT => {
                invalid("Body is too long (maximum is 65536 characters)")
            }
            "issues/create-comment" => {
                let number = world.find_pull(&path["issue_number"])?.number;
                Self::touch(world, number);
                let index = world.add_comment(number, Some(Role::Nigari), text);
                Reply::json(201, &views.comment(&world.comments[index]))
            }
            // Write access is enough to edit anyone's comment.
            "issues/update-comment" => {
                let index = world.edit_comment(&path["comment_id"], text)?;
                Reply::json(200, &views.comment(&world.comments[index]))
            }
            "repos/get-collaborator-permission-level" => {
                let role = views.role(&path["username"])?;
                let level = if role == Role::Outsider { "read" } else { "write" };
                Reply::json(
                    200,
                    &views.with(json!({"permission": level, "role_name": level, "user": views.user(role)})),
                )
            }
            "repos/create-commit-status" => match set_status(world, &path["sha"], &body) {
                Ok(()) => Reply::json(201, &views.with(body)),
                Err(problem) => invalid(problem),
            },
            _ => return None,
        })
    }
}

fn set_status(world: &mut World, commit: &str, body: &Value) -> Result<(), &'static str> {
    let field = |name: &str| body[name].as_str().map(str::to_owned);
    let description = field("description").unwrap_or_default();
    if !world.git.has_commit(commit) {
        return Err("No commit found for SHA");
    } else if description.chars().count() > LONGEST_DESCRIPTION {
        return Err("description is too long (maximum is 140 characters)");
    }
    let status = Status { state: field("state").ok_or("state is missing")?, description, url: field("target_url") };
    world.statuses.entry(commit.to_owned()).or_default().insert(field("context").unwrap_or("default".into()), status);
    Ok(())
}

fn invalid(problem: &str) -> Reply {
    let body = json!({
        "message": "Validation Failed",
        "errors": [{"code": "custom", "message": problem}],
        "documentation_url": "https://docs.github.com/rest",
    });
    Reply::json(422, &body)
}
