activity-subtitle = Chaque appel, son résultat, et qui a tranché.
activity-calls = Appels
activity-changes = Modifications
activity-export = Exporter
activity-calls-that-ran = Appels exécutés
activity-refusals = Refus
activity-latency = Latence moyenne
activity-slowest-was = au plus { $time }
activity-share = { $percent } % des appels
activity-call-count =
    { $count ->
        [one] { $count } appel
       *[other] { $count } appels
    }
activity-failed-count =
    { $count ->
        [one] { $count } échec
       *[other] { $count } échecs
    }
activity-range = Période
activity-range-hour = 1 h
activity-range-day = 24 h
activity-range-week = 7 j
activity-range-month = 30 j
activity-last-hour = Dernière heure
activity-last-day = Dernières 24 heures
activity-last-week = 7 derniers jours
activity-last-month = 30 derniers jours
activity-start-hour = il y a 1 heure
activity-start-day = il y a 24 heures
activity-start-week = il y a 7 jours
activity-start-month = il y a 30 jours
activity-now = maintenant
activity-minutes-ago =
    { $count ->
        [one] il y a { $count } minute
       *[other] il y a { $count } minutes
    }
activity-hours-ago =
    { $count ->
        [one] il y a { $count } heure
       *[other] il y a { $count } heures
    }
activity-days-ago =
    { $count ->
        [one] il y a { $count } jour
       *[other] il y a { $count } jours
    }
activity-as-table = Voir en tableau
activity-from = À partir de
activity-outcome = Résultat
activity-outcome-ran = Exécuté
activity-outcome-failed = Échec
activity-outcome-denied = Refusé
activity-outcome-skipped = Ignoré
activity-outcome-waiting_approval = À approuver
activity-outcome-cancelled = Annulé
activity-would-deny = { $policy } refuserait
activity-would-ask = { $policy } demanderait
activity-tool = Outil
activity-server = Serveur
activity-built-in = Outils intégrés
activity-decided-by = Décidé par
activity-duration = Durée
activity-when = Quand
activity-approval = Approbation
activity-open-approval = Ouvrir l’approbation
activity-any-agent = Tous les agents
activity-any-server = Tous les serveurs
activity-any-outcome = Tous les résultats
activity-turn-id = ID du tour
activity-run-id = ID de l’exécution
activity-clear = Effacer les filtres
activity-newest = Les plus récents
activity-method = Méthode
activity-caller = Appelant
activity-masked = Masqué
activity-arguments = Arguments
activity-arguments-cut = Arguments (les 4 premiers Kio)
activity-gone = Cet appel ne figure plus dans le journal.
activity-none = Aucun appel pour l’instant
activity-none-hint = Dès qu’un agent appelle un outil, l’appel apparaît ici, avec la politique qui a tranché.
activity-none-recent = Rien sur cette portion
activity-none-recent-hint = Un long journal se parcourt par portions. Des appels plus anciens peuvent correspondre.
activity-change = Modification
activity-whole-change = Modification complète
activity-subject = Objet
activity-by = Personne
activity-area-agent = Agent
activity-area-approval = Approbation
activity-area-client = Client
activity-area-media = Médias
activity-area-memory = Mémoire
activity-area-note = Note
activity-area-password = Mot de passe
activity-area-plugin = Extension
activity-area-server = Serveur
activity-deed-accept = Définitions acceptées
activity-deed-add = Ajout
activity-deed-approve = Accord
activity-deed-cap = Plafond défini
activity-deed-connect = Connexion
activity-deed-defaults = Choix par défaut
activity-deed-delete = Suppression
activity-deed-disconnect = Déconnexion
activity-deed-import = Import
activity-deed-link = Lien à usage unique créé
activity-deed-load = Chargement
activity-deed-permission = Permission définie
activity-deed-reject = Rejet
activity-deed-remove = Retrait
activity-deed-rollback = Retour en arrière
activity-deed-rotate = Jeton remplacé
activity-deed-set = Définition
activity-deed-sign_in = Authentification
activity-deed-sign_out = Fin d’authentification
activity-deed-update = Modification
activity-no-changes = Aucune modification pour l’instant
activity-no-changes-hint = Ce que les opérateurs ajoutent, modifient et suppriment est consigné ici.
