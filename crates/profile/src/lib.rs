//! Profiles: built from spools, stored as SQLite, compared.
