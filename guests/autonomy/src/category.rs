//! Sorts a tool by the words of its name, then by its annotations.

use mews_policy_kit::text::{Lower, name_words};
use mews_sdk::json::Json;
use mews_sdk::{Server, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// From the gravest down: a tool that fits several takes the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Delete,
    Payment,
    Permissions,
    Publish,
    Message,
    Mail,
    Deploy,
    Write,
}

/// What one word of a name says.
enum Word {
    Reads,
    /// A verb, with the category that it gives by itself.
    Does(Category),
    /// A verb that hands something to someone.
    Sends,
    /// A verb that is as often a noun, as in `get_commit` or `deploy_status`.
    DoesOrNames(Category),
    /// A thing that gives its category to any change of it.
    Names(Category),
    /// Joins two actions, as in `find_and_replace`.
    And,
    /// Something kept back, which reaches nobody.
    Draft,
    /// Marks a gesture in a user interface.
    OnScreen,
    Other,
}

impl Word {
    fn of(word: &str) -> Self {
        use Category::*;
        match Lower::new(word).bytes() {
            b"get" | b"list" | b"read" | b"search" | b"find" | b"fetch" | b"describe" | b"show" | b"view"
            | b"retrieve" | b"lookup" | b"inspect" | b"explain" | b"count" | b"preview" | b"validate" | b"status"
            | b"diff" | b"logs" | b"history" | b"info" => Self::Reads,
            b"delete" | b"remove" | b"rm" | b"del" | b"unlink" | b"drop" | b"destroy" | b"purge" | b"erase"
            | b"wipe" | b"truncate" | b"trash" | b"prune" | b"uninstall" | b"terminate" | b"forget" => {
                Self::Does(Delete)
            }
            b"pay" | b"buy" => Self::Does(Payment),
            b"grant" | b"revoke" | b"share" | b"invite" | b"chmod" | b"chown" | b"ban" => Self::Does(Permissions),
            b"publish" | b"unpublish" | b"retweet" => Self::Does(Publish),
            b"send" | b"reply" | b"notify" | b"broadcast" => Self::Sends,
            b"redeploy" | b"rollback" | b"rollout" | b"provision" | b"scale" | b"promote" => Self::Does(Deploy),
            b"write" | b"create" | b"update" | b"edit" | b"set" | b"add" | b"put" | b"insert" | b"upsert" | b"save"
            | b"move" | b"rename" | b"copy" | b"append" | b"replace" | b"modify" | b"change" | b"upload" | b"apply"
            | b"push" | b"execute" | b"exec" | b"install" | b"upgrade" | b"cancel" | b"close" | b"submit"
            | b"assign" | b"enable" | b"disable" | b"restart" | b"stop" | b"kill" | b"generate" | b"make"
            | b"finalize" | b"approve" | b"click" | b"fill" | b"press" | b"navigate" | b"evaluate" => Self::Does(Write),
            b"forward" | b"run" | b"commit" | b"merge" | b"patch" | b"post" | b"fork" | b"checkout" | b"archive" => {
                Self::DoesOrNames(Write)
            }
            b"charge" | b"refund" | b"purchase" | b"transfer" | b"payout" | b"withdraw" => Self::DoesOrNames(Payment),
            b"tweet" | b"release" => Self::DoesOrNames(Publish),
            b"deploy" => Self::DoesOrNames(Deploy),
            b"payment" | b"payments" | b"invoice" | b"invoices" | b"subscription" | b"order" | b"money" | b"funds" => {
                Self::Names(Payment)
            }
            b"permission" | b"permissions" | b"role" | b"roles" | b"acl" | b"access" | b"collaborator" | b"member"
            | b"members" | b"iam" | b"password" | b"visibility" => Self::Names(Permissions),
            b"message" | b"messages" | b"sms" | b"dm" | b"comment" | b"comments" => Self::Names(Message),
            b"mail" | b"email" | b"emails" | b"gmail" | b"outlook" => Self::Names(Mail),
            b"deployment" | b"deployments" => Self::Names(Deploy),
            b"and" | b"or" | b"then" => Self::And,
            b"draft" => Self::Draft,
            b"browser" | b"mouse" | b"drag" => Self::OnScreen,
            _ => Self::Other,
        }
    }
}

impl Category {
    pub fn name(self) -> &'static str {
        ["delete", "payment", "permissions", "publish", "message", "mail", "deploy", "write"][self as usize]
    }

    pub fn can_be_auto(self) -> bool {
        matches!(self, Self::Mail | Self::Deploy | Self::Write)
    }

    pub fn of(tool: &Tool, server: &Server) -> Option<Self> {
        let name = Name::read(tool.name());
        // A server's word that a tool only reads does not outweigh a name such as `delete_user`.
        if !name.acts {
            let annotations = Json::assume_valid(tool.annotations());
            let hint = |key| annotations.get(key).and_then(Json::as_bool);
            let read_only = hint("readOnlyHint");
            let destructive = read_only != Some(true) && hint("destructiveHint") == Some(true);
            let may_act = name.may_act && !name.reads;
            if !(destructive || read_only.map_or(may_act, |read_only| !read_only)) {
                return None;
            }
            // Playwright marks even a hover as destructive.
            if destructive && !name.may_act && !name.reads && !name.on_screen && name.gravest == Self::Write {
                return Some(Self::Delete);
            }
        }
        let is_mail =
            || name.mail || name_words(server.name()).any(|word| matches!(Word::of(word), Word::Names(Self::Mail)));
        Some(match name.gravest {
            Self::Message | Self::Mail if name.draft && !name.sends => Self::Write,
            Self::Message if is_mail() => Self::Mail,
            category => category,
        })
    }
}

struct Name {
    gravest: Category,
    acts: bool,
    may_act: bool,
    reads: bool,
    sends: bool,
    mail: bool,
    draft: bool,
    on_screen: bool,
}

impl Name {
    fn read(text: &str) -> Self {
        let mut name = Self {
            gravest: Category::Write,
            acts: false,
            may_act: false,
            reads: false,
            sends: false,
            mail: false,
            draft: false,
            on_screen: false,
        };

        for word in name_words(text) {
            let mut category = Category::Write;
            match Word::of(word) {
                Word::Reads => name.reads = true,
                Word::And => name.reads = false,
                Word::Draft => name.draft = true,
                Word::OnScreen => name.on_screen = true,
                // What follows a reading verb is the thing read, as in `get_delete_marker`.
                Word::Does(_) | Word::Sends if name.reads && !text.ends_with(word) => {}
                Word::Does(_) if name.on_screen && word.eq_ignore_ascii_case("drop") => name.acts = true,
                Word::Does(own) => (name.acts, category) = (true, own),
                Word::Sends => (name.acts, name.sends, category) = (true, true, Category::Message),
                Word::DoesOrNames(own) => (name.may_act, category) = (true, own),
                Word::Names(own) => category = own,
                Word::Other => {}
            }

            name.mail |= category == Category::Mail;
            name.gravest = name.gravest.min(category);
        }
        name
    }
}
