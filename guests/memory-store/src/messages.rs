use mews_sdk::Message;

const BLOCKED: &str = "memory_store_blocked";

pub const CATALOG_ENTRY: Message = Message::new(
    BLOCKED,
    "This server is a memory store. Agents keep their memory in Mews: bring its notes in with `mews memory import`.",
)
.translated(&[
    ("fr", "Ce serveur stocke de la mémoire. Les agents gardent la leur dans Mews : importez ses notes avec `mews memory import`."),
    ("hu", "Ez a kiszolgáló memóriatár. Az ügynökök memóriáját a Mews őrzi: a jegyzeteit a `mews memory import` paranccsal hozhatja át."),
]);

pub const PACKAGE: Message = Message::new(
    BLOCKED,
    "{package} is a memory store. Agents keep their memory in Mews: bring its notes in with `mews memory import`.",
)
.translated(&[
    ("fr", "{package} stocke de la mémoire. Les agents gardent la leur dans Mews : importez ses notes avec `mews memory import`."),
    ("hu", "A(z) {package} memóriatár. Az ügynökök memóriáját a Mews őrzi: a jegyzeteit a `mews memory import` paranccsal hozhatja át."),
]);

pub const SERVER_PATH: Message = Message::new(
    BLOCKED,
    "This server points into {place}, a protected memory location (see its `{field}`). Point it elsewhere, bring the \
     notes in with `mews memory import`, or add an exception to `security.allowed_paths`.",
)
.translated(&[
    ("fr", "Ce serveur pointe vers {place}, un emplacement de mémoire protégé (voir son champ `{field}`). Choisissez un \
     autre emplacement, importez les notes avec `mews memory import` ou ajoutez une exception à `security.allowed_paths`."),
    ("hu", "Ez a kiszolgáló védett memóriahelyre mutat: {place} (lásd: `{field}`). Válasszon másik helyet, hozza át a \
     jegyzeteket a `mews memory import` paranccsal, vagy vegyen fel kivételt a `security.allowed_paths` listába."),
]);

pub const CALL_PATH: Message = Message::new(
    "memory_path_blocked",
    "{path} leads into {place}, a protected memory location, and no approval can open it. Use the memory_search and \
     memory_save tools for memory.",
)
.translated(&[
    (
        "fr",
        "{path} mène à {place}, un emplacement de mémoire protégé qu’aucune approbation ne peut ouvrir. Pour la \
     mémoire, utilisez les outils memory_search et memory_save.",
    ),
    (
        "hu",
        "A(z) {path} védett memóriahelyre vezet ({place}), amely jóváhagyással sem érhető el. A memóriához használja \
     a memory_search és a memory_save eszközt.",
    ),
]);

pub const SERVER_VAULT: Message = Message::new(
    BLOCKED,
    "This server points into {place} (see its `{field}`), which holds a `.obsidian` folder and so counts as an Obsidian \
     vault. To use it, add it to `security.allowed_paths`, or bring its notes in with `mews memory import`.",
)
.translated(&[
    ("fr", "Ce serveur pointe vers {place} (voir son champ `{field}`), qui contient un dossier `.obsidian` et passe donc \
     pour un coffre Obsidian. Pour l’utiliser, ajoutez-le à `security.allowed_paths` ou importez ses notes avec \
     `mews memory import`."),
    ("hu", "Ez a kiszolgáló ide mutat: {place} (lásd: `{field}`). Ebben `.obsidian` mappa van, ezért Obsidian-tárnak \
     számít. A használatához vegye fel a `security.allowed_paths` listába, vagy hozza át a jegyzeteit a \
     `mews memory import` paranccsal."),
]);

pub const CALL_VAULT: Message = Message::new(
    "memory_path_blocked",
    "{place} holds a `.obsidian` folder, so it counts as an Obsidian vault, and no approval can open {path}. A person \
     can add it to `security.allowed_paths`. Use the memory_search and memory_save tools for memory.",
)
.translated(&[
    ("fr", "{place} contient un dossier `.obsidian` et passe donc pour un coffre Obsidian : aucune approbation n’ouvre \
     {path}. Une personne peut l’ajouter à `security.allowed_paths`. Pour la mémoire, utilisez les outils memory_search \
     et memory_save."),
    ("hu", "A(z) {place} `.obsidian` mappát tartalmaz, ezért Obsidian-tárnak számít, és a(z) {path} jóváhagyással sem \
     érhető el. Egy ember felveheti a `security.allowed_paths` listába. A memóriához használja a memory_search és a \
     memory_save eszközt."),
]);

pub const CALL_BACKUP: Message = Message::new(
    "memory_path_blocked",
    "{path} leads to {place}, a backup that Mews made. It may hold keys, and no approval can open it.",
)
.translated(&[
    ("fr", "{path} mène à {place}, une sauvegarde faite par Mews. Elle peut contenir des clés, et aucune approbation ne l’ouvre."),
    ("hu", "A(z) {path} a Mews egyik mentéséhez vezet ({place}). Kulcsokat tartalmazhat, ezért jóváhagyással sem érhető el."),
]);

pub const CALL_PARENT: Message = Message::new(
    "memory_path_parent",
    "{path} includes {place}, a protected memory location, so a person must approve this call. Name a narrower folder \
     to go on without approval.",
)
.translated(&[
    (
        "fr",
        "{path} contient {place}, un emplacement de mémoire protégé : une personne doit approuver cet appel. Indiquez \
     un dossier plus précis pour continuer sans approbation.",
    ),
    (
        "hu",
        "A(z) {path} védett memóriahelyet tartalmaz ({place}), ezért a hívást egy embernek jóvá kell hagynia. Szűkebb \
     mappát megadva jóváhagyás nélkül folytathatja.",
    ),
]);

pub const UNREADABLE: Message = Message::new(
    BLOCKED,
    "This server's command nests too many wrappers to tell what it starts. Name the program directly.",
)
.translated(&[
    ("fr", "La commande de ce serveur est trop imbriquée pour savoir ce qu’elle lance. Indiquez directement le programme."),
    ("hu", "A kiszolgáló parancsa túl mélyen beágyazott, így nem állapítható meg, mit indít. Adja meg közvetlenül a programot."),
]);
