//! The `--format` of the commands that print for a person or for a script, and in no other way.

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    #[default]
    Table,
    /// For scripts
    Json,
}
