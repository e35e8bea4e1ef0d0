//! `demo`.

use super::{Context, Reply};

pub(super) fn demo(_: &Context) -> anyhow::Result<Reply> {
    anyhow::bail!("x")
}
