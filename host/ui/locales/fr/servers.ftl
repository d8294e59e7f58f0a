servers-subtitle = Les serveurs dont vos agents utilisent les outils à travers Mews.
servers-connected =
    { $count ->
        [one] { $count }/{ $all } connecté
       *[other] { $count }/{ $all } connectés
    }
servers-bridge-running = Autotest de la passerelle en cours
servers-bridge-passed = Autotest de la passerelle réussi
servers-bridge-failed = Échec de l’autotest de la passerelle
servers-active = Actifs
servers-catalog = Catalogue
servers-manual = Ajout manuel
servers-search = Rechercher un serveur
servers-none = Aucun serveur MCP configuré
servers-none-hint = Installez-en un depuis le catalogue, importez ceux de vos éditeurs, ou ajoutez-en un à la main.
servers-browse = Parcourir le catalogue

servers-status-connected = connecté
servers-status-connecting = connexion en cours
servers-status-disconnected = déconnecté
servers-status-error = erreur
servers-status-blocked = Bloqué
servers-status-idle = en veille
servers-status-awaiting_sign_in = authentification requise
servers-status-disabled = désactivé
servers-blocked-memory = Bloqué : stockage de mémoire
servers-import-instead = Importer plutôt son contenu
servers-api-key = Clé d’API
servers-managed-by-media = Géré dans Paramètres → Médias
servers-resource-count =
    { $count ->
        [one] { $count } ressource
       *[other] { $count } ressources
    }
servers-prompt-count =
    { $count ->
        [one] { $count } prompt
       *[other] { $count } prompts
    }
servers-to-review =
    { $count ->
        [one] { $count } outil à examiner
       *[other] { $count } outils à examiner
    }
servers-log = Dernières lignes du journal
servers-test-ok = Connexion réussie
servers-test-failed = Échec du test
servers-refreshed = Ses listes sont à jour
servers-refresh-failed = Échec de l’actualisation
servers-delete = Supprimer « { $name } » ?
servers-delete-detail = Ses outils seront retirés à tous les agents, et ses clés et permissions supprimées avec lui.
servers-deleted = « { $name } » a été supprimé

servers-only-projects = Seulement dans
servers-only-clients = Seulement pour
servers-share = Partager avec tous les clients
servers-shared = Tous les clients voient désormais « { $name } »
servers-projects = Projets
servers-projects-hint = Un dossier par ligne. Seuls les appelants qui travaillent dans l’un d’eux voient le serveur. Vide : partout.
servers-clients = Clients autorisés
servers-clients-hint = Parmi les clients connectés, seuls ceux-ci voient le serveur. Vide : tous.
servers-alias = Connu des agents sous le nom
servers-alias-hint = Permet à des serveurs de projets ou de clients différents de porter le même nom.
servers-folder = Dossier du projet
servers-folder-hint = Le chemin complet du dossier depuis lequel l’appel est fait.

servers-connect-oauth = Se connecter avec OAuth
servers-connect-with = Se connecter avec { $name }
servers-sign-in-needed = Ce serveur vous demande de vous authentifier.
servers-more-scopes = Ce serveur vous demande de vous authentifier de nouveau.
servers-signed-in = Authentification réussie auprès de { $name }
servers-sign-in-failed = L’authentification a échoué
servers-sign-in-expired = L’authentification a expiré. Recommencez.
servers-paste-redirect = Terminer en collant l’adresse
servers-redirect = L’adresse vers laquelle vous avez été renvoyé
servers-redirect-hint = Si l’authentification s’est terminée sur une page qui ne s’affiche pas, copiez ici son adresse complète.
servers-sign-out = Se déconnecter du serveur
servers-sign-out-question = Se déconnecter de « { $name } » ?

servers-add = Ajouter un serveur MCP
servers-edit = Modifier le serveur MCP
servers-paste-hint = Collez l’extrait `mcpServers` d’un README dans n’importe quel champ pour remplir le formulaire.
servers-pasted = Rempli à partir de l’extrait. Vérifiez avant d’ajouter le serveur.
servers-pasted-variables = Il lit ces variables, dans l’environnement de Mews si vous ne les définissez pas ici :
servers-pasted-first = L’extrait contient plusieurs serveurs. Voici le premier.
servers-optional = { $label } (facultatif)
servers-transport = Transport
servers-command = Commande
servers-arguments = Arguments
servers-arguments-hint = Séparés par des espaces. Mettez entre guillemets celui qui en contient.
servers-env = Variables d’environnement
servers-one-a-line = Une par ligne. Les valeurs sont stockées chiffrées.
servers-secrets-kept = Une par ligne. Une valeur laissée à `***` est conservée.
servers-url-hint = Telle que le serveur l’indique : inutile d’ajouter `/sse`.
servers-api-key-hint = Envoyée comme jeton Bearer. Inutile pour un serveur qui utilise OAuth.
servers-forward-headers = En-têtes à transmettre
servers-forward-headers-hint = Copiés depuis la requête de l’appelant. Séparés par des virgules.
servers-headers = En-têtes fixes
servers-component = Fichier Wasm
servers-component-hint = Son chemin sur la machine de Mews, ou le nom d’une extension serveur. Il n’accède qu’à ce que vous accordez ci-dessous.
servers-grant-read = Dossiers en lecture
servers-grant-write = Dossiers en écriture
servers-grant-hosts = Hôtes joignables
servers-grant-secrets = Variables lisibles
servers-more = Autres réglages
servers-cwd = Dossier de travail
servers-permission = Permission pour ses outils
servers-mask = Masquer les données personnelles dans ses résultats
servers-enabled = Activé

servers-filter = Filtrer
servers-offers-none = Le serveur n’en propose pas, ou n’est pas encore connecté.
servers-permission-of = Permission pour { $name }
servers-out-of-scope = Hors de sa liste d’outils
servers-tool-changed = Sa définition a changé. Chaque appel demande un accord tant que vous ne l’avez pas acceptée.
servers-tool-new = Cet outil est nouveau. Chaque appel demande un accord tant que vous ne l’avez pas accepté.
servers-tool-hidden = Une politique masque cet outil tant que vous ne l’avez pas accepté.
servers-accept = Accepter
servers-accept-all = Accepter tous ceux affichés
servers-accepted = Accepté
servers-try = Essayer
servers-run = Exécuter
servers-run-hint = S’exécute en tant que { $agent }, selon ses règles. Un appel soumis à accord attend dans
servers-definition = Définition complète
servers-result = Résultat
servers-result-error = Erreur
