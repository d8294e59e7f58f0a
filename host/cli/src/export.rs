//! `mews export`.

use anyhow::Result;
use mews_contract::{Exception, Export, Variable};
use serde_json::Value;

use crate::client::Client;
use crate::config_text::{documented, yaml};
use crate::output::{self, Output, one_line, word};

pub async fn run(client: &Client, out: Output) -> Result<()> {
    let answer = client.get("export").await?;
    if out.json {
        return output::payload(answer.0.as_str());
    }
    let mut export: Export = answer.read()?;
    for section in ["mcp_servers", "agents"] {
        let entries = export.config.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
        for keys in entries.filter_map(|(_, entry)| entry.as_object_mut()) {
            *keys = documented(std::mem::take(keys));
        }
    }
    let notes = notes(&export);
    let comments: String = notes.iter().map(|line| format!("# {line}\n")).collect();
    output::payload(format!("{comments}{}", yaml(&export.config)?).trim_end())?;
    if !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        notes.iter().for_each(output::note);
    }
    Ok(())
}

fn notes(export: &Export) -> Vec<String> {
    let variables = export.variables.iter().map(|Variable { name, place, is_text }| match is_text {
        true => format!("{name}: {place}"),
        false => format!("{name}: {place}, which is not text: take the quotes off it"),
    });
    let components =
        export.components.iter().map(|name| format!("the plugin {name}: `mews plugin add` its file again"));
    let files = export.component_files.iter().map(|file| format!("the file {file}: copy it along"));
    let sign_ins = export.sign_ins.iter().map(|name| format!("the sign-in to {name}: `mews login {name}`"));
    let media = export.media_providers.iter().map(|name| format!("the media provider {name}: set it up again"));
    let exceptions = export.exceptions.iter().map(|Exception { agent, tool, permission }| {
        format!("an exception to a server's `never`: `mews agent permit {agent} {tool} {}`", word(permission))
    });
    let lists = [
        ("The file holds no secret. Set these variables for Mews:", variables.collect::<Vec<_>>()),
        (
            "A config file cannot hold these:",
            components.chain(files).chain(sign_ins).chain(media).chain(exceptions).collect(),
        ),
    ];
    let lines = lists.into_iter().filter(|(_, items)| !items.is_empty()).flat_map(|(heading, items)| {
        std::iter::once(heading.to_owned()).chain(items.into_iter().map(|item| format!("  {}", one_line(&item))))
    });
    lines.collect()
}
