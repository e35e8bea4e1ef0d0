//! Why a plan leaves a file as it is, and does the rest.

/// Why a file is left as it is. Its text follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[allow(dead_code)]
pub(crate) enum Spared {
    #[strum(to_string = "another program has it open for writing")]
    OpenForWriting,
    #[strum(to_string = "a database's side file is only changed together with its database")]
    WithoutDatabase,
    #[strum(to_string = "a database is only changed together with all of its side files")]
    WithoutSideFiles,
    #[strum(to_string = "a file that stays is in its way")]
    Obstructed,
}
