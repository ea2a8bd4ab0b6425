//! An HTTP server on a thread of its own, which stops when it is dropped.

use std::{net::TcpListener, sync::Arc, thread};

use axum::{Router, body::Body, response::Response};
use tokio::sync::oneshot;

use crate::http::{Reply, Request};

pub struct Server {
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// `answer` may block.
    pub fn start(listener: TcpListener, answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let app = Router::new().fallback(async move |request: axum::extract::Request| {
            let request = read(request).await;
            write(tokio::task::spawn_blocking(move || answer(request)).await.expect("the stand-in panicked"))
        });
        let (stop, stopped) = oneshot::channel();
        listener.set_nonblocking(true).unwrap();
        thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::select! {
                    result = axum::serve(listener, app) => result.unwrap(),
                    _ = stopped => {}
                }
            })
        });
        Self { _stop: stop }
    }
}

async fn read(request: axum::extract::Request) -> Request {
    let (head, body) = request.into_parts();
    Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body: axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default(),
    }
}

fn write(reply: Reply) -> Response {
    let start = Response::builder().status(reply.status);
    let head = reply.headers.into_iter().fold(start, |head, (name, value)| head.header(name, value));
    head.body(Body::from(reply.body)).unwrap()
}
