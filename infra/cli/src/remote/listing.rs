//! Reads the start of a list, for the commands that take a `--limit`.

use anyhow::Result;
use penstock_client::Pages;
use serde::de::DeserializeOwned;

/// Returns the first `limit` of the items that are `wanted`, and whether there are more.
pub(super) async fn first<T: DeserializeOwned>(
    mut pages: Pages<T>,
    limit: usize,
    wanted: impl Fn(&T) -> bool,
) -> Result<(Vec<T>, bool)> {
    let mut items = Vec::new();
    while items.len() <= limit
        && let Some(page) = pages.next_page().await?
    {
        items.extend(page.into_iter().filter(&wanted));
    }
    let more = items.len() > limit;
    items.truncate(limit);
    Ok((items, more))
}
