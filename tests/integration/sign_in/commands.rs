//! `mews login` and `mews logout`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[tokio::test]
async fn login_opens_a_browser_and_waits_for_it() {
    let site = Site::new().await;
    let mut mews = site.mews(json!({})).await;
    let browser = mews.write("browser", "#!/bin/sh\necho \"$1\" > next && mv next page\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o700)).unwrap();
    mews.env("BROWSER", &browser);
    let person = async |deny: bool| {
        let page = eventually("the browser", async || std::fs::read_to_string(mews.path("home/page")).ok()).await;
        std::fs::remove_file(mews.path("home/page")).unwrap();
        landing(site.control(json!({ "visit": page, "deny": deny })).await["location"].as_str().unwrap()).await
    };

    let (denied, _) = tokio::join!(mews.cli(&["login", "crm"]), person(true));
    assert!(!denied.status.success() && denied.stderr.contains("access_denied"), "{denied:?}");
    for _ in 0..2 {
        let (finished, _) = tokio::join!(mews.cli(&["login", "crm"]), person(false));
        assert!(finished.success().starts_with("Signed in to crm, which has "), "{finished:?}");
    }
    assert!(mews.cli(&["export"]).await.stderr.contains("the sign-in to crm: `mews login crm`"));
    assert_eq!(mews.cli(&["logout", "crm"]).await.success(), "Signed out of crm.\n");
    assert!(mews.cli(&["list"]).await.success().contains("Run `mews login crm`"));
}

#[tokio::test]
async fn login_takes_a_pasted_url() {
    let site = Site::new().await;
    let mews = site.mews(json!({ "oauth": { "per_agent": true } })).await;
    let (input, mut keyboard) = std::io::pipe().unwrap();
    let mut login = Process::spawn(mews.command(&["login", "crm", "--agent", AGENT, "--no-browser"]).stdin(input));
    let page = login.printed(site.seen("issuer").await.as_str().unwrap()).await;
    write!(keyboard, "\n{}\r\n", site.agree(&page.parse().unwrap(), "grace").await).unwrap();
    login.printed("Signed in to crm").await;
    assert_eq!(user_of(&mews, AGENT).await, "grace");
}
