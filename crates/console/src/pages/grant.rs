//! The pages on which a person lets another cluster's console list this fleet.

use maud::html;
use nigari_model::links::ConsoleUrl;

use super::{Frame, Page, parts};
use crate::rights::Visitor;

pub fn question(visitor: &Visitor, asker: &ConsoleUrl) -> Page {
    Frame { title: "Connect another console", visitor: Some(visitor), ..Frame::default() }.around(html! {
        section.alone {
            h1 { "Show this fleet in another console?" }
            p { b { (asker.origin()) } " asks to list the objects that you may see here, as " b { (visitor.name()) } "." }
            p {
                "It would get their names, labels, paths, revisions and status messages, until your session here ends. "
                "It could not read plans, logs or outputs, and could not change or approve anything."
            }
            p.notice.warn { "This console does not list that address as a peer. Continue only if you know it, and have just chosen Connect there." }
            div.actions {
                (parts::form(visitor, "", "grant", html! { button.primary { "Allow" } }))
                a.button href="/" { "Do not allow" }
            }
        }
    })
}

pub fn way_back(visitor: &Visitor, asker: &ConsoleUrl, address: &str) -> Page {
    Frame { title: "Allowed", visitor: Some(visitor), ..Frame::default() }.around(html! {
        section.alone {
            h1 { "Allowed" }
            p { (asker.origin()) " can list this fleet for you until you sign out here." }
            a.button.primary href=(address) { "Continue" }
        }
    })
}
