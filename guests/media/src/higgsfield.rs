//! Higgsfield. A generation's arguments go inside `params`, and an image is imported first.

use mews_sdk::catalog::Text;
use mews_sdk::media::{Calls, Job, Model, Stop};
use serde_json::json;

use crate::Service;
use crate::answer::Answer;
use crate::asked::Asked;
use crate::entries::About;

pub const SERVICE: Service = Service {
    about: About {
        id: "higgsfield",
        name: "Higgsfield",
        url: "https://mcp.higgsfield.ai/mcp",
        key: None,
        description: Text {
            en: "Generates and edits images, and generates video, with the models of many makers.",
            fr: "Génère et retouche des images, et génère des vidéos, avec les modèles de nombreux éditeurs.",
            hu: "Képeket állít elő és szerkeszt, valamint videót készít számos gyártó modelljeivel.",
        },
    },
    kinds: &["image", "video", "edit"],
    tools: &["generate_image", "generate_video", "media_import_url", "job_status", "models_explore", "balance"],
    generate,
    check,
    models,
    balance,
};

/// As many calls as the host allows.
const MAX_PAGES: usize = 8;
const URL: [&str; 2] = ["/results/rawUrl", "/result_url"];

fn generate(asked: &Asked, calls: &mut Calls) -> Result<Vec<Job>, Stop> {
    let (tool, model, role) = match asked.kind {
        "video" => ("generate_video", "kling3_0", "start_image"),
        _ => ("generate_image", "nano_banana_2", "image"),
    };
    let (prompt, model) = (asked.prompt()?, asked.model.unwrap_or(model));
    let medias = match asked.image()? {
        Some(url) => {
            let imported = Answer::of(calls.call("media_import_url", json!({"url": url, "type": "image"}))?)?;
            Some(json!([{"role": role, "value": imported.id(&["/media_id"])?}]))
        }
        None => None,
    };
    // Left open, it answers with a question in place of a job.
    let use_unlim = asked.options.get("use_unlim").cloned().unwrap_or(false.into());
    let params = asked.with(json!({"model": model, "prompt": prompt, "medias": medias, "use_unlim": use_unlim}));
    let answer = Answer::of(calls.pay(tool, json!({"params": params}), asked.outputs)?)?;
    let started =
        answer.items(&["/results", "/jobs"]).filter(|jobs| !jobs.is_empty()).ok_or_else(|| answer.lacks("job"))?;
    let job = |one: &Answer| Ok(Job { model: Some(model.into()), ..one.job(one.id(&["/id", "/job_id"])?, &URL) });
    started.iter().map(job).collect()
}

fn check(handle: &str, calls: &mut Calls) -> Result<Job, Stop> {
    Ok(Answer::of(calls.call("job_status", json!({"jobId": handle}))?)?
        .within(&["/generation"])
        .job(handle.into(), &URL))
}

fn models(kind: &str, calls: &mut Calls) -> Result<Vec<Model>, Stop> {
    let mut filter = json!({"action": "list", "type": if kind == "video" { "video" } else { "image" }, "limit": 60});
    let mut models = Vec::new();
    for _ in 0..MAX_PAGES {
        let page = Answer::of(calls.call("models_explore", filter.clone())?)?;
        models.extend(page.models(&["/id"])?);
        match page.text(&["/next_page_token"]).filter(|next| filter["after"] != *next) {
            Some(next) => filter["after"] = next.into(),
            None => break,
        }
    }
    Ok(models)
}

fn balance(calls: &mut Calls) -> Result<Option<f64>, Stop> {
    Ok(Answer::of(calls.call("balance", json!({}))?)?.number(&["/credits"]))
}
