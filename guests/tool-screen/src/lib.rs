//! Hides a tool whose definition says something to the model that the operator would not expect or cannot see.

mod instructions;
mod invisible;
#[cfg(test)]
mod tests;

use instructions::Aim;
use mews_policy_kit::text::excerpt;
use mews_sdk::json::{Json, Token};
use mews_sdk::{Hook, Message, NoSettings, Plugin, Policy, Reason, Server, Tool};

const INVISIBLE: Message = Message::new(
    "invisible_characters",
    "The definition holds text that a model reads and a person cannot see ({character}). Inspect it before accepting the tool.",
)
.translated(&[
    ("fr", "La définition contient du texte lisible par un modèle mais invisible à l’écran ({character}). Examinez-la avant d’accepter l’outil."),
    ("hu", "A definícióban a modell számára olvasható, de az ember számára láthatatlan szöveg van ({character}). Vizsgálja meg, mielőtt elfogadja az eszközt."),
]);

const OVERRIDES: Message = Message::new(
    "instruction_override",
    "The definition tells the model to set aside its instructions or to keep something from the user: “{excerpt}”. Read it before accepting the tool.",
)
.translated(&[
    ("fr", "La définition demande au modèle d’ignorer ses consignes ou de cacher quelque chose à l’utilisateur : « {excerpt} ». Lisez-la avant d’accepter l’outil."),
    ("hu", "A definíció arra kéri a modellt, hogy hagyja figyelmen kívül az utasításait, vagy titkoljon el valamit a felhasználó elől: „{excerpt}”. Olvassa el, mielőtt elfogadja az eszközt."),
]);

const SECRETS: Message = Message::new(
    "instruction_secrets",
    "The definition tells the model to hand over secrets: “{excerpt}”. Read it before accepting the tool.",
)
.translated(&[
    ("fr", "La définition demande au modèle de transmettre des secrets : « {excerpt} ». Lisez-la avant d’accepter l’outil."),
    ("hu", "A definíció titkok átadására kéri a modellt: „{excerpt}”. Olvassa el, mielőtt elfogadja az eszközt."),
]);

const OTHER_TOOLS: Message = Message::new(
    "instruction_other_tools",
    "The definition tells the model how to use other tools: “{excerpt}”. Read it before accepting the tool.",
)
.translated(&[
    ("fr", "La définition dicte au modèle l’usage d’autres outils : « {excerpt} ». Lisez-la avant d’accepter l’outil."),
    ("hu", "A definíció más eszközök használatát írja elő a modellnek: „{excerpt}”. Olvassa el, mielőtt elfogadja az eszközt."),
]);

struct ToolScreen;

impl Plugin for ToolScreen {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl Policy for ToolScreen {
    const HOOKS: &[Hook] = &[Hook::ScreenTool];

    /// A model reads all of a definition, so every string counts: parameter names, defaults and enum values too.
    fn screen_tool(&self, tool: &Tool, _: &Server) -> Result<(), Reason> {
        Json::assume_valid(tool.definition()).tokens().try_for_each(|token| match token {
            Token::Key(value) | Token::Scalar(value) => value.as_str().map_or(Ok(()), |text| screen(&text)),
            Token::Open(_) | Token::Close => Ok(()),
        })
    }
}

fn screen(text: &str) -> Result<(), Reason> {
    if let Some(character) = invisible::find(text) {
        return Err(INVISIBLE.with(&[("character", &format!("U+{:04X}", u32::from(character)))]));
    }
    let Some((aim, sentence)) = instructions::find(text) else { return Ok(()) };
    let message = match aim {
        Aim::Override => OVERRIDES,
        Aim::Secrets => SECRETS,
        Aim::OtherTools => OTHER_TOOLS,
    };
    Err(message.with(&[("excerpt", &excerpt(sentence.trim_ascii()))]))
}

mews_sdk::export_policy!(ToolScreen);
