//! Terraform state and its locks.

mod killed_engine;
mod kubernetes_backend;
mod operations;
mod own_backends;
mod restoring;
mod saving;
