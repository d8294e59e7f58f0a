portability-subtitle = Importez votre mémoire d’ailleurs, et récupérez vos données quand vous voulez.
portability-import = Importer une mémoire
portability-import-hint = Un aperçu s’affiche d’abord. La source n’est jamais modifiée, rien n’est ajouté deux fois, et un import peut être annulé.
portability-folder = Choisir ou déposer un dossier
portability-folder-hint = Un coffre Obsidian, un dossier Markdown, ou `.claude`, `.codex`, `.gemini` ou `.cursor`
portability-files = Choisir ou déposer des fichiers
portability-files-hint = Du Markdown, le graphe du serveur Memory, ou des enregistrements JSON comme un export Qdrant
portability-scope = Réserver les notes à un projet
portability-comparing = Comparaison avec vos notes…
portability-importing = Import en cours…
portability-preview = Aperçu de { $name }
portability-read =
    { $count ->
        [one] { $count } fichier lu
       *[other] { $count } fichiers lus
    }
portability-will-added = Nouvelles
portability-will-updated = Modifiées
portability-will-unchanged = Déjà là
portability-skipped = Ignorés
portability-at-line = ligne { $line }
portability-at-column = ligne { $line }, colonne { $column }
portability-at-record = enregistrement { $number }
portability-skip-empty = vide
portability-skip-not_text = n’est pas du texte en UTF-8, ni en UTF-16 avec indicateur d’ordre des octets
portability-skip-no_text = ne contient aucun texte
portability-skip-damaged = son commentaire ou son titre est abîmé
portability-skip-bad_line = JSON non valide
portability-skip-bad_rest = JSON non valide : la suite n’est pas lue
portability-sample = Premières notes
portability-too-large = Trop volumineux pour un navigateur. Utilisez `mews memory import`.
portability-nothing-yet = Rien n’a encore été enregistré.
portability-no-change = Tout cela est déjà là.
portability-no-notes = Aucune note trouvée. Dans un dossier, seul le Markdown est lu ; choisissez un fichier JSON à part.
portability-confirm =
    { $count ->
        [one] Importer { $count } note
       *[other] Importer { $count } notes
    }
portability-done = L’import est terminé
portability-stopped = L’import s’est interrompu. Choisissez à nouveau la source pour le terminer, ou annulez-le ci-dessous.
portability-added =
    { $count ->
        [one] { $count } note ajoutée
       *[other] { $count } notes ajoutées
    }
portability-updated =
    { $count ->
        [one] { $count } note mise à jour
       *[other] { $count } notes mises à jour
    }
portability-see-notes = Voir les notes
portability-history = Imports précédents
portability-roll-back = Annuler cet import ?
portability-roll-back-detail = Ses notes sont supprimées, et les versions qu’elles remplaçaient reviennent. Les notes modifiées depuis sont conservées.
portability-export-notes = Notes
portability-export-notes-hint = Un seul document Markdown, non masqué, réimportable.
portability-export-calls = Appels
portability-export-calls-hint = Le journal de tous les appels, en JSON Lines.
portability-export-changes = Modifications
portability-export-changes-hint = Ce que les opérateurs ont modifié, en JSON Lines.
portability-source = Une source de ce nom a déjà été importée. De laquelle s’agit-il ?
portability-source-new = Une autre source : garder les deux, et nommer celle-ci « { $name } »
portability-source-earlier = Une nouvelle version de « { $name } » : les fichiers modifiés remplacent leurs notes
portability-skip-conflict = en conflit avec la version de Mews ; supprimez cette note pour prendre celle-ci
