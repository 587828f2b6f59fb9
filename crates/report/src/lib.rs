//! Profiles as tables, pages and data files, and advice on them.
