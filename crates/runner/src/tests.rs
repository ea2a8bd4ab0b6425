//! Saving state and reporting, against a mock gateway.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, Uri},
};
use axum_server::Handle;
use nigari_api::{conditions::Problem, reason::Reason};
use nigari_http::listener;
use nigari_protocol::{Outcome, route};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::{
    Options,
    context::Context,
    gateway::Gateway,
    process::Reaper,
    state::socket,
    stop::Stop,
    workdir::{state_copies::StateCopies, write_private},
};

const STATE: &str = r#"{"lineage": "l", "serial": 2}"#;

/// The route and the body of each call.
type Calls = Arc<Mutex<Vec<(String, Bytes)>>>;

pub struct Fixture {
    pub context: Context,
    state_copies: StateCopies,
    stop: CancellationToken,
    calls: Calls,
    /// The certificate that the mock gateway presents.
    certificate: String,
    folder: TempDir,
}

impl Fixture {
    /// `answer` is given a call's route, and how many calls to that route came before it.
    pub async fn start(is_trusted: bool, answer: fn(&str, usize) -> (StatusCode, String)) -> Self {
        nigari_http::choose_tls_provider();
        let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
        let (calls, handle) = (Calls::default(), Handle::new());
        let noted = calls.clone();
        let router = Router::new().fallback(async move |uri: Uri, body: Bytes| {
            let (route, mut calls) = (uri.path().rsplit('/').next().unwrap(), noted.lock().unwrap());
            let earlier = calls.iter().filter(|(called, _)| called == route).count();
            calls.push((route.into(), body));
            answer(route, earlier)
        });
        let tls = listener::tls(own.cert.pem(), own.signing_key.serialize_pem()).await.unwrap();
        tokio::spawn(listener::serve_tls(listener::bind(([127, 0, 0, 1], 0).into(), &handle).unwrap(), tls, router));
        let options = Options {
            gateway: format!("https://{}", handle.listening().await.unwrap()),
            ca: if is_trusted { own.cert.pem() } else { other.cert.pem() },
            namespace: "team".into(),
            run: "app-1".into(),
        };
        let recorded: Value = serde_json::from_str(include_str!("../../protocol/src/v1.json")).unwrap();
        let job = serde_json::from_value(recorded["jobs"][0].clone()).unwrap();
        let (folder, stop) = (TempDir::new().unwrap(), CancellationToken::new());
        let gateway = Gateway::new(&options, folder.path(), &stop).unwrap();
        let context = Context::new(folder.path(), job, gateway, Reaper::default(), Stop::new(stop.clone()));
        let state_copies = StateCopies::new(&context.workdir.module, &context.workdir.state);
        Self { context, state_copies, stop, calls, certificate: own.cert.pem(), folder }
    }

    fn bodies(&self, route: &str) -> Vec<Bytes> {
        self.calls.lock().unwrap().iter().filter(|(called, _)| called == route).map(|(_, body)| body.clone()).collect()
    }

    async fn wait_for_call(&self, route: &str) -> Bytes {
        loop {
            match self.bodies(route).pop() {
                Some(body) => return body,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    /// Returns whether the state was saved.
    async fn save_last_state(&self) -> bool {
        let mut saver = self.context.state_saver(&self.state_copies, true);
        write_private(&self.context.workdir.state, STATE).unwrap();
        saver.save_last(&self.state_copies.newest().unwrap()).await.is_ok()
    }
}

fn accept() -> (StatusCode, String) {
    (StatusCode::OK, String::new())
}

pub fn refuse(reason: Reason) -> (StatusCode, String) {
    (StatusCode::FORBIDDEN, json!(Problem::new(reason, "No")).to_string())
}

#[tokio::test]
async fn a_proxys_4xx_does_not_end_a_state_upload() {
    let fixture = Fixture::start(true, |_, earlier| match earlier {
        0 => (StatusCode::REQUEST_TIMEOUT, String::new()),
        1 => (StatusCode::TOO_MANY_REQUESTS, "<h1>Slow down</h1>".into()),
        _ => accept(),
    });
    let fixture = fixture.await;
    assert!(fixture.save_last_state().await);
    assert_eq!((fixture.bodies(route::STATE).len(), fixture.bodies(route::UNSAVED).len()), (3, 0));
}

#[tokio::test]
async fn a_runner_with_the_only_copy_says_so_and_hands_it_out_until_it_is_stopped() {
    let answer = |route: &str, _| if route == route::STATE { refuse(Reason::AccessDenied) } else { accept() };
    let fixture = Fixture::start(true, answer).await;
    let person = async {
        let told = fixture.wait_for_call(route::UNSAVED).await;
        assert!(String::from_utf8_lossy(&told).contains("nigari state pull app -n team --runner"));
        let temp = fixture.folder.path().to_owned();
        socket::serve(&temp, fixture.state_copies.clone()).unwrap();
        let pulled = tokio::task::spawn_blocking(move || socket::fetch(&temp)).await.unwrap();
        assert_eq!(pulled.unwrap(), STATE.as_bytes());
        assert!(!fixture.context.reporter.has_lost_track());
        fixture.stop.cancel();
    };
    assert!(!tokio::join!(fixture.save_last_state(), person).0);
    assert!(fixture.context.reporter.has_lost_track());
}

#[tokio::test]
async fn a_cancellation_interrupts_the_engine_while_its_state_is_still_being_saved() {
    let answer = |_: &str, earlier| match earlier {
        0 => (StatusCode::SERVICE_UNAVAILABLE, refuse(Reason::RunCancelled).1),
        _ => accept(),
    };
    let fixture = Fixture::start(true, answer).await;
    assert!(fixture.save_last_state().await);
    assert!(fixture.context.gateway.interrupt.is_cancelled() && !fixture.context.stop.is_requested());
}

#[tokio::test]
async fn an_interrupt_ends_the_pause_after_a_large_checkpoint() {
    let fixture = Fixture::start(true, |_, _| accept()).await;
    let (mut saver, ended) = (fixture.context.state_saver(&fixture.state_copies, true), CancellationToken::new());
    let write = |state: String| write_private(&fixture.context.workdir.state, state).unwrap();
    let engine = async {
        write(format!("{}{}", r#"{"lineage": "l", "serial": 1}"#, " ".repeat(5 << 20)));
        fixture.wait_for_call(route::STATE).await;
        write(STATE.into());
        fixture.stop.cancel();
        tokio::task::yield_now().await;
        // The end follows the first checkpoint at once, so no timer can have sent the second.
        while fixture.context.seen_state.summary().is_none() {
            tokio::task::yield_now().await;
        }
        ended.cancel();
    };
    tokio::join!(biased; saver.save_until(&ended, |_| Default::default()), engine);
    assert_eq!(fixture.context.seen_state.summary().unwrap().serial, 2);
}

#[tokio::test]
async fn a_runner_leaves_once_its_state_is_kept_as_a_version() {
    let fixture = Fixture::start(true, |_, _| refuse(Reason::StateNotSaved)).await;
    assert!(!fixture.save_last_state().await && !fixture.context.reporter.has_lost_track());
}

#[tokio::test]
async fn a_runner_trusts_the_ca_that_its_pod_is_given_later() {
    let fixture = Fixture::start(false, |_, _| accept()).await;
    std::fs::write(fixture.folder.path().join(nigari_protocol::NEW_CA_FILE), &fixture.certificate).unwrap();
    assert!(fixture.save_last_state().await);
}

#[tokio::test]
async fn a_report_that_is_dropped_half_way_keeps_its_content_for_the_next() {
    let answer = |route: &str, earlier| match (route, earlier) {
        (route::REPORT, 0) => (StatusCode::SERVICE_UNAVAILABLE, String::new()),
        _ => accept(),
    };
    let fixture = Fixture::start(true, answer).await;
    fixture.context.reporter.warn("A warning".into());
    tokio::select! {
        () = fixture.context.report(Outcome::NoChanges) => panic!("the first attempt was not to be taken"),
        _ = fixture.wait_for_call(route::REPORT) => {}
    }
    fixture.context.report(Outcome::NoChanges).await;
    let last: Value = serde_json::from_slice(&fixture.wait_for_call(route::REPORT).await).unwrap();
    assert_eq!(last["warnings"], json!(["A warning"]));
}
