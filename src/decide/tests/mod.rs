//! `decide`, driven through a simulated cluster with a controlled clock.

mod guard_rails;
mod policies;
mod property;
mod runner;
mod sequels;
mod stories;
mod takeover;
mod unaccounted;
mod world;
