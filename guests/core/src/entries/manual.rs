//! Entries that need a sign-in, or steps outside Mews.

use super::*;

pub static MANUAL: &[Listing] = &[
    Listing {
        id: "sentry",
        name: "Sentry",
        author: "Sentry",
        repository: Some("getsentry/sentry-mcp"),
        licence: Licence("FSL-1.1-ALv2", LicenceClass::Proprietary),
        category: MONITORING,
        description: Text {
            en: "Errors, issues, traces and releases in Sentry.",
            fr: "Erreurs, incidents, traces et versions dans Sentry.",
            hu: "Hibák, esetek, nyomkövetések és kiadások a Sentryben.",
        },
        guide: Text {
            en: "Sentry hosts the server. Install it, then sign in with `mews login sentry` or from the server’s page.",
            fr: "Sentry héberge le serveur. Installez-le, puis connectez-vous avec `mews login sentry` ou depuis la page du serveur.",
            hu: "A kiszolgálót a Sentry üzemelteti. Telepítse, majd jelentkezzen be a `mews login sentry` paranccsal vagy a kiszolgáló oldalán.",
        },
        packages: &[],
        run: Run::Url("https://mcp.sentry.dev/mcp"),
        fields: &[],
    },
    Listing {
        id: "linear",
        name: "Linear",
        author: "Linear",
        repository: None,
        licence: Licence("Proprietary", LicenceClass::Proprietary),
        category: PRODUCTIVITY,
        description: Text {
            en: "Finds, creates and updates Linear issues, projects and comments.",
            fr: "Trouve, crée et met à jour les tickets, projets et commentaires Linear.",
            hu: "Linear-feladatokat, -projekteket és -megjegyzéseket keres, hoz létre és módosít.",
        },
        guide: Text {
            en: "Linear hosts the server. Install it, then sign in with `mews login linear` or from the server’s page.",
            fr: "Linear héberge le serveur. Installez-le, puis connectez-vous avec `mews login linear` ou depuis la page du serveur.",
            hu: "A kiszolgálót a Linear üzemelteti. Telepítse, majd jelentkezzen be a `mews login linear` paranccsal vagy a kiszolgáló oldalán.",
        },
        packages: &[],
        run: Run::Url("https://mcp.linear.app/mcp"),
        fields: &[],
    },
    Listing {
        id: "notion",
        name: "Notion",
        author: "Notion",
        repository: None,
        licence: Licence("Proprietary", LicenceClass::Proprietary),
        category: PRODUCTIVITY,
        description: Text {
            en: "Searches, reads and edits Notion pages and databases.",
            fr: "Cherche, lit et modifie des pages et des bases Notion.",
            hu: "Notion-oldalakat és -adatbázisokat keres, olvas és szerkeszt.",
        },
        guide: Text {
            en: "Notion hosts the server. Install it, then sign in with `mews login notion` or from the server’s page.",
            fr: "Notion héberge le serveur. Installez-le, puis connectez-vous avec `mews login notion` ou depuis la page du serveur.",
            hu: "A kiszolgálót a Notion üzemelteti. Telepítse, majd jelentkezzen be a `mews login notion` paranccsal vagy a kiszolgáló oldalán.",
        },
        packages: &[],
        run: Run::Url("https://mcp.notion.com/mcp"),
        fields: &[],
    },
    Listing {
        id: "grafana",
        name: "Grafana",
        author: "Grafana Labs",
        repository: Some("grafana/mcp-grafana"),
        licence: APACHE,
        category: MONITORING,
        description: Text {
            en: "Dashboards, data sources, metrics, logs and alerts in Grafana.",
            fr: "Tableaux de bord, sources de données, métriques, journaux et alertes dans Grafana.",
            hu: "Irányítópultok, adatforrások, metrikák, naplók és riasztások a Grafanában.",
        },
        guide: Text {
            en: "In Grafana, create a service account with the role that your agents need, such as Viewer, and add a token to it.",
            fr: "Dans Grafana, créez un compte de service doté du rôle dont vos agents ont besoin, par exemple Viewer, et ajoutez-lui un jeton.",
            hu: "A Grafanában hozzon létre szolgáltatásfiókot a szükséges szerepkörrel (például Viewer), és adjon hozzá tokent.",
        },
        packages: &["mcp-grafana"],
        run: Run::CommandWith("uvx mcp-grafana", &[("GRAFANA_USAGE_STATS", "disabled")]),
        fields: &[
            Field {
                name: "GRAFANA_URL",
                label: Text {
                    en: "The address of Grafana, such as http://localhost:3000",
                    fr: "L’adresse de Grafana, par exemple http://localhost:3000",
                    hu: "A Grafana címe, például http://localhost:3000",
                },
                need: Need::Required,
                to: To::Env,
            },
            Field {
                name: "GRAFANA_SERVICE_ACCOUNT_TOKEN",
                label: Text {
                    en: "The service account’s token",
                    fr: "Le jeton du compte de service",
                    hu: "A szolgáltatásfiók tokenje",
                },
                need: Need::Secret,
                to: To::Env,
            },
        ],
    },
    Listing {
        id: "vscode",
        name: "VS Code",
        author: "Juehang Qin",
        repository: Some("juehang/vscode-mcp-server"),
        licence: MIT,
        category: DEVELOPMENT,
        description: Text {
            en: "Files, symbols, diagnostics and the terminal of a running VS Code.",
            fr: "Fichiers, symboles, diagnostics et terminal d’un VS Code en cours d’exécution.",
            hu: "Egy futó VS Code fájljai, szimbólumai, diagnosztikája és terminálja.",
        },
        guide: Text {
            en: "Install the extension `JuehangQin.vscode-mcp-server`, and switch it on in the status bar. It has no authentication and can run commands, so keep its port on this machine.",
            fr: "Installez l’extension `JuehangQin.vscode-mcp-server` et activez-la dans la barre d’état. Elle n’a pas d’authentification et peut lancer des commandes : n’exposez pas son port hors de cette machine.",
            hu: "Telepítse a `JuehangQin.vscode-mcp-server` bővítményt, és kapcsolja be az állapotsoron. Nincs hitelesítése, és parancsokat futtathat, ezért a portja maradjon ezen a gépen.",
        },
        packages: &[],
        run: Run::Url("http://localhost:3000/mcp"),
        fields: &[Field {
            name: "URL",
            label: Text {
                en: "The extension’s address, if not http://localhost:3000/mcp",
                fr: "L’adresse de l’extension, si ce n’est pas http://localhost:3000/mcp",
                hu: "A bővítmény címe, ha nem http://localhost:3000/mcp",
            },
            need: Need::Optional,
            to: To::Url,
        }],
    },
];
