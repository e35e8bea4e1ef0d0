//! Masks text, so that it can be shown to anybody.
//!
//! Nothing here looks for secrets. All is masked but what is known to be freebuff's: white space,
//! boxes, and the wording of the signatures and of `known.txt`. A letter or digit becomes `x` and any
//! other character `-`, and what looks like a time is set to zero. So a masked screen has the same
//! structure and the same name.
//!
//! A repair needs wording that we don't know yet. So where only freebuff writes, ordinary words
//! stay too, apart from paths and the words that the user or the model has used. `screen.rs` and
//! `line.rs` say where that is.

mod line;
mod pictures;
mod screen;
mod text;
mod words;

pub use self::line::LineMask;
pub use self::screen::Stage;
pub use self::text::Mask;
