//! Telling a client on stdio that its list of tools has changed.

use perpro::Caller;

use crate::ops::Server;

/// Runs `notify` after each reload that changes what the caller sees, until it gives `false` or the server stops. A
/// notice for any other reload would tell of tools that are hidden.
pub async fn announce<F: Future<Output = bool>>(server: &Server, caller: &Caller, notify: impl Fn() -> F) {
    let mut reloads = server.reloads();
    let tools = async || server.served().site.tools(caller).await.ok();
    let watch = async {
        let mut known = tools().await;
        while reloads.changed().await.is_ok() {
            let last = std::mem::replace(&mut known, tools().await);
            if last != known && !notify().await {
                return;
            }
        }
    };
    server.stopping().run_until_cancelled(watch).await;
}
