//! The console over plain HTTP, through its Service, so that any replica may answer.

use std::sync::LazyLock;

use serde_json::json;
use ureq::Agent;

use crate::gitea::try_call;
use crate::{Api, Kind, Object, Test, ensure, kube, sandbox, wait_for};

static AGENT: LazyLock<Agent> =
    LazyLock::new(|| Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0).build().into());

pub fn address() -> std::net::SocketAddr {
    let services = Api::namespaced(Kind::new("v1", "Service"), sandbox::CONTROLLER_NAMESPACE);
    sandbox::address(services.get("nigari-console").text("/spec/clusterIP"), 80)
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The value of the first hidden field with this name.
    #[track_caller]
    pub fn field(&self, name: &str) -> &str {
        let rest = self.body.split_once(&format!(r#"name="{name}" value=""#));
        rest.unwrap_or_else(|| panic!("no field {name} in {}", self.body)).1.split('"').next().unwrap()
    }
}

pub struct Visitor {
    /// What its requests claim to come from.
    pub origin: String,
    pub cookies: String,
    base: String,
    is_on_host: bool,
}

impl Visitor {
    pub fn anonymous() -> Self {
        let base = format!("http://{}", address()).trim_end_matches(":80").to_owned();
        // The Service's routes follow a rollout by a moment.
        wait_for("the console", || sandbox::inside(|| AGENT.get(&base).call()).map_err(|error| error.to_string()));
        Self { origin: base.clone(), cookies: String::new(), base, is_on_host: false }
    }

    /// For the console of a controller that runs beside an API server, with no sandbox.
    pub fn on_host(url: &str) -> Self {
        Self { origin: url.into(), cookies: String::new(), base: url.into(), is_on_host: true }
    }

    /// Signs in as a new ServiceAccount, which has the ClusterRole `role` in the test's namespace.
    pub fn with_role(test: &Test, account: &str, role: &str) -> Self {
        let accounts = test.api(Kind::SERVICE_ACCOUNT);
        accounts.create(account, json!({}));
        let user = format!("system:serviceaccount:{}:{account}", test.namespace);
        test.grant(&user, role);
        let objects = test.api(Kind::TERRAFORM).as_user(&user);
        wait_for("the role to take effect", || objects.request("GET", "?limit=1", None).map_err(|it| it.message));
        Self::signed_in(test, account)
    }

    /// Begins another session of a ServiceAccount.
    pub fn signed_in(test: &Test, account: &str) -> Self {
        Self::anonymous().sign_in(&test.token_of(account))
    }

    pub fn sign_in(mut self, token: &str) -> Self {
        let answer = self.post("/sign-in", &[("bearer", token), ("next", "//elsewhere.test")]);
        assert_eq!((answer.status, answer.header("location")), (303, "/"), "{}", answer.body);
        assert!(answer.header("set-cookie").contains("HttpOnly; SameSite=Lax"));
        self.cookies = answer.header("set-cookie").split(';').next().unwrap().to_owned();
        self
    }

    /// The same session, sent to each replica by its own address.
    pub fn at_each_replica(&self) -> Vec<Self> {
        let at = |pod: &Object| {
            let base = format!("http://{}", sandbox::address(pod.text("/status/podIP"), 8080));
            Self { origin: base.clone(), cookies: self.cookies.clone(), base, is_on_host: false }
        };
        kube::controller_pods().iter().filter(|pod| !kube::is_going(pod)).map(at).collect()
    }

    pub fn get(&self, path: &str) -> Answer {
        let request = AGENT.get(format!("{}{path}", self.base)).header("Cookie", &self.cookies);
        self.send(|| request.call())
    }

    /// As another console would ask.
    pub fn get_with_bearer(&self, path: &str, bearer: &str) -> Answer {
        let request = AGENT.get(format!("{}{path}", self.base)).header("Authorization", format!("Bearer {bearer}"));
        self.send(|| request.call())
    }

    fn send(&self, request: impl FnOnce() -> Result<ureq::http::Response<ureq::Body>, ureq::Error> + Send) -> Answer {
        read(if self.is_on_host { request() } else { sandbox::inside(request) })
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Answer {
        let request = AGENT.post(format!("{}{path}", self.base)).header("Cookie", &self.cookies);
        self.send(|| request.header("Origin", &self.origin).send_form(form.iter().copied()))
    }

    #[track_caller]
    pub fn wait_page(&self, path: &str, part: &str) -> Answer {
        wait_for(&format!("{part:?} in {path}"), || {
            let answer = self.get(path);
            ensure(answer.body.contains(part), &answer.body).map(|()| answer)
        })
    }
}

fn read(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Answer {
    let (head, mut body) = response.expect("the console does not answer").into_parts();
    Answer { status: head.status.as_u16(), headers: head.headers, body: body.read_to_string().unwrap() }
}

/// Registers the console with Gitea, and gives Gitea the user `person`, who has the sandbox's password.
pub fn register_with_gitea(name: &str, console_url: &str, person: &str) -> Object {
    crate::gitea::new_token(person);
    let callback = format!("{console_url}/sign-in/callback");
    let application = json!({"name": name, "redirect_uris": [callback], "confidential_client": true});
    try_call(&sandbox::read("gitea/token"), "POST", "/user/applications/oauth2", application).unwrap()
}
