//! The pages. maud escapes all that is put into them. Only a hook's report opts out, after `hook_reports` has escaped it.

pub mod all_history;
mod diff;
pub mod fleet;
mod found;
pub mod grant;
pub mod graph;
pub mod history;
mod layers;
mod lines;
pub mod log;
pub mod object;
mod parts;
mod peers;
pub mod run;
pub mod set;
mod sets;
pub mod sign_in;
pub mod stage;
mod stored;

use axum::{http::HeaderMap, response::Html};
use maud::{DOCTYPE, Markup, html};
use nigari_util::digest;

use crate::{assets, failure::Failure, rights::Visitor};

pub type Page = Html<String>;

/// How `live.js` keeps a page's `data-live` parts up to date.
#[derive(Default)]
struct Live {
    seconds: u8,
    /// The UID of the object shown, so that an open page never switches to a newer object of the same name.
    subject: String,
    version: String,
}

impl Live {
    /// The minute counts too, as pages say how long ago things were. `rights` are the visitor's, so that an open page
    /// loses what they may no longer see or do.
    fn of<'a>(
        seconds: u8,
        subject: &str,
        versions: impl IntoIterator<Item = &'a Option<String>>,
        rights: &[bool],
    ) -> Self {
        let (versions, minute) = (Vec::from_iter(versions), nigari_util::clock::now().timestamp() / 60);
        let version = digest::sha256(format!("{versions:?}{rights:?}{minute}"))[..16].to_owned();
        Self { seconds, subject: subject.into(), version }
    }

    fn is_known_to(&self, headers: &HeaderMap) -> bool {
        headers.get("nigari-version").is_some_and(|known| *known == self.version)
    }
}

#[derive(Default)]
struct Frame<'a> {
    title: &'a str,
    /// The address of the tab that the page is under.
    tab: &'a str,
    visitor: Option<&'a Visitor>,
    live: Option<Live>,
}

impl Frame<'_> {
    fn around(&self, content: Markup) -> Page {
        let live = self.live.as_ref();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (self.title) " · nigari" }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("console.css"));
                    script type="module" src=(assets::address("live.js")) {}
                }
                body {
                    header.masthead {
                        a.skip href="#main" { "Skip to the content" }
                        a.brand href="/" { img src=(assets::address("icon.svg")) alt="" width="22" height="22"; "nigari" }
                        @if let Some(visitor) = self.visitor {
                            nav aria-label="Console" {
                                @for (address, name) in [("/", "Fleet"), ("/graph", "Graph"), ("/history", "History")] {
                                    a href=(address) aria-current=[(self.tab == address).then_some("page")] { (name) }
                                }
                            }
                            form.who method="post" action="/sign-out" {
                                input type="hidden" name="token" value=(visitor.form_token);
                                span title=(visitor.name()) { (visitor.name()) }
                                button.plain { "Sign out" }
                            }
                        }
                    }
                    main id="main" data-every=[live.map(|it| it.seconds)] data-subject=[live.map(|it| &it.subject)]
                        data-version=[live.map(|it| &it.version)] {
                        p.stale id="stale" role="status" {}
                        (content)
                    }
                }
            }
        };
        Html(page.into_string())
    }
}

pub fn failure(failure: &Failure, visitor: Option<&Visitor>, back: &str) -> Page {
    Frame { title: failure.title, visitor, ..Frame::default() }.around(html! {
        section.alone {
            p.eyebrow { "Error " (failure.status.as_u16()) }
            h1 { (failure.title) }
            p.detail { (failure.message) }
            a.button href=(back) { @if back == "/" { "Go to the fleet" } @else { "See the current status" } }
        }
    })
}
