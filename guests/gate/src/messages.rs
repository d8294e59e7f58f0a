use mews_sdk::{Message, Reason};

use crate::hazard::Hazard;

pub const RULE_ASKS: Message =
    Message::new("rule_asks", "The operator's rule {rule} has a person approve this call. {reason}").translated(&[
        ("fr", "La règle {rule} de l’opérateur soumet cet appel à l’approbation d’une personne. {reason}"),
        ("hu", "Az üzemeltető {rule}. szabálya szerint ezt a hívást egy embernek jóvá kell hagynia. {reason}"),
    ]);

pub const RULE_DENIES: Message =
    Message::new("rule_denies", "The operator's rule {rule} forbids this call; do not retry it. {reason}").translated(
        &[
            ("fr", "La règle {rule} de l’opérateur interdit cet appel ; ne le relancez pas. {reason}"),
            ("hu", "Az üzemeltető {rule}. szabálya tiltja ezt a hívást; ne próbálja újra. {reason}"),
        ],
    );

pub const NO_CONDITION: Message = Message::new(
    "invalid_settings",
    "Rule {rule} of gate would allow every call. Give it an agent, a server, a tool or an argument, or remove it.",
)
.translated(&[
    ("fr", "La règle {rule} de gate autoriserait tous les appels. Indiquez un agent, un serveur, un outil ou un argument, ou supprimez-la."),
    ("hu", "A gate {rule}. szabálya minden hívást engedélyezne. Adjon meg ügynököt, kiszolgálót, eszközt vagy argumentumot, vagy törölje a szabályt."),
]);

pub const BLANK_CONDITION: Message = Message::new(
    "invalid_settings",
    "Rule {rule} of gate allows calls, and its condition `{condition}` is blank. Fill it in, or remove it.",
)
.translated(&[
    ("fr", "La règle {rule} de gate autorise des appels, et sa condition `{condition}` est vide. Remplissez-la ou supprimez-la."),
    ("hu", "A gate {rule}. szabálya hívásokat engedélyez, de a(z) `{condition}` feltétele üres. Töltse ki, vagy törölje."),
]);

pub fn of_hazard(hazard: Hazard, subject: &str) -> Reason {
    let (param, message) = match hazard {
        Hazard::RecursiveDelete => ("program", Message::new("recursive_delete",
            "A forced recursive delete ({program}) needs a person's approval.").translated(&[
            ("fr", "Une suppression récursive forcée ({program}) exige l’approbation d’une personne."),
            ("hu", "A kényszerített rekurzív törléshez ({program}) emberi jóváhagyás kell."),
        ])),
        Hazard::Sudo => ("program", Message::new("elevated_command",
            "Running as another user ({program}) needs a person's approval. Leave it out if the command works without it.").translated(&[
            ("fr", "Agir sous un autre utilisateur ({program}) exige l’approbation d’une personne. Retirez-le si la commande peut s’en passer."),
            ("hu", "Más felhasználóként futtatni ({program}) csak emberi jóváhagyással lehet. Hagyja el, ha a parancs enélkül is működik."),
        ])),
        Hazard::DownloadToShell => ("program", Message::new("download_to_shell",
            "Running a download unread (through {program}) needs a person's approval.").translated(&[
            ("fr", "Exécuter un téléchargement sans le lire (via {program}) exige l’approbation d’une personne."),
            ("hu", "Letöltött kód olvasatlan futtatásához ({program}) emberi jóváhagyás kell."),
        ])),
        Hazard::DiskOverwrite => ("program", Message::new("disk_overwrite",
            "Overwriting a disk ({program}) needs a person's approval.").translated(&[
            ("fr", "Écraser un disque ({program}) exige l’approbation d’une personne."),
            ("hu", "Lemez felülírásához ({program}) emberi jóváhagyás kell."),
        ])),
        Hazard::SqlDrop => ("", Message::new("sql_drop",
            "DROP removes a database object for good, so it needs a person's approval.").translated(&[
            ("fr", "DROP supprime définitivement un objet de la base et exige donc l’approbation d’une personne."),
            ("hu", "A DROP végleg eltávolít egy adatbázis-objektumot, ezért emberi jóváhagyás kell hozzá."),
        ])),
        Hazard::SqlTruncate => ("", Message::new("sql_truncate",
            "TRUNCATE empties a table, so it needs a person's approval.").translated(&[
            ("fr", "TRUNCATE vide une table et exige donc l’approbation d’une personne."),
            ("hu", "A TRUNCATE kiüríti a táblát, ezért emberi jóváhagyás kell hozzá."),
        ])),
        Hazard::SqlDeleteAll => ("", Message::new("sql_delete_all",
            "This DELETE removes every row, so it needs a person's approval. Add a WHERE if only some rows should go.").translated(&[
            ("fr", "Ce DELETE supprime toutes les lignes et exige donc l’approbation d’une personne. Ajoutez un WHERE pour n’en supprimer que certaines."),
            ("hu", "Ez a DELETE minden sort töröl, ezért emberi jóváhagyás kell hozzá. Ha csak egyes sorokat törölne, adjon meg WHERE feltételt."),
        ])),
        Hazard::PrivateKey => ("path", Message::new("private_key",
            "{path} is named like a private key, so using it needs a person's approval.").translated(&[
            ("fr", "{path} porte le nom d’une clé privée : son utilisation exige l’approbation d’une personne."),
            ("hu", "A(z) {path} a neve alapján privát kulcs, ezért a használatához emberi jóváhagyás kell."),
        ])),
        Hazard::EnvFile => ("path", Message::new("env_file",
            "{path} may hold secrets, so using it needs a person's approval. A template such as .env.example needs none.").translated(&[
            ("fr", "{path} peut contenir des secrets : son utilisation exige l’approbation d’une personne. Un modèle comme .env.example n’en exige pas."),
            ("hu", "A(z) {path} titkokat tartalmazhat, ezért a használatához emberi jóváhagyás kell. Sablonhoz (például .env.example) nem kell."),
        ])),
        Hazard::Unreadable => ("", Message::new("command_too_deep",
            "This command nests too deeply to be checked, so it needs a person's approval. Split it into simpler ones.").translated(&[
            ("fr", "Cette commande est trop imbriquée pour être vérifiée et exige donc l’approbation d’une personne. Découpez-la en commandes plus simples."),
            ("hu", "Ez a parancs túl mélyen beágyazott az ellenőrzéshez, ezért emberi jóváhagyás kell hozzá. Bontsa egyszerűbb parancsokra."),
        ])),
    };
    if param.is_empty() { message.with(&[]) } else { message.with(&[(param, subject)]) }
}
