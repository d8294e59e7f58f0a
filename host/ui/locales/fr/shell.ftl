nav-servers = Serveurs MCP
nav-approvals = Approbations
nav-activity = Activité
nav-agents = Agents
nav-plugins = Extensions
nav-memory = Mémoire
nav-connections = Connexions
nav-settings = Paramètres
nav-portability = Portabilité des données
nav-media = Médias
menu = Menu
skip = Aller au contenu
log-out = Se déconnecter
language = Langue
theme = Thème
theme-system = Système
theme-light = Clair
theme-dark = Sombre
offline = Mews est injoignable : cette page n’est peut-être plus à jour. Nouvel essai en cours…
storage-error = Le dossier de données demande votre attention.
unmatched = Certains noms ou motifs ne correspondent à rien : ce qui leur est associé reste sans effet.
config-error = Le fichier de configuration contient une erreur. Sa dernière version valide reste en vigueur.
error-title = Impossible d’afficher cette page
error-no-page = Il n’y a aucune page à cette adresse.
error-home = Retour à Mews

add = Ajouter
cancel = Annuler
close = Fermer
continue = Continuer
copy = Copier
delete = Supprimer
edit = Modifier
save = Enregistrer
saved = Enregistré
refresh = Actualiser
test = Tester
name = Nom
agent = Agent
previous = Précédent
next = Suivant
older = Plus anciens
page-of = Page { $page } sur { $pages }
no-match = Aucun résultat
no-match-hint = Essayez d’autres mots, ou moins de filtres.
in-config-file = Fichier de configuration
permission-always = Toujours
permission-ask = Demander
permission-never = Jamais
tool-count =
    { $count ->
        [one] { $count } outil
       *[other] { $count } outils
    }

script-approval = Un appel attend votre approbation
script-confirm = Confirmer
script-copied = Copié
script-failed = Une erreur est survenue. Le journal de Mews en donne la cause.
script-json = ce n’est pas du JSON valide.
script-logged-out = Votre session a pris fin. Reconnectez-vous dans un autre onglet, puis réessayez.
script-pairs = chaque ligne doit avoir la forme NOM=valeur.
script-unreachable = Mews est injoignable.
script-words = un guillemet n’est pas refermé.
