portability-subtitle = Bring memory in from elsewhere, and take your data out whenever you like.
portability-import = Import memory
portability-import-hint = You see a preview first. The source is never changed, nothing is added twice, and an import can be rolled back.
portability-folder = Choose or drop a folder
portability-folder-hint = An Obsidian vault, any Markdown folder, or `.claude`, `.codex`, `.gemini` or `.cursor`
portability-files = Choose or drop files
portability-files-hint = Markdown, the Memory server’s graph, or JSON records such as a Qdrant export
portability-scope = Limit the notes to a project
portability-comparing = Comparing with your notes…
portability-importing = Importing…
portability-preview = Preview of { $name }
portability-read =
    { $count ->
        [one] { $count } file read
       *[other] { $count } files read
    }
portability-will-added = New
portability-will-updated = Changed
portability-will-unchanged = Already here
portability-skipped = Skipped
portability-at-line = line { $line }
portability-at-column = line { $line }, column { $column }
portability-at-record = record { $number }
portability-skip-empty = empty
portability-skip-not_text = not text in UTF-8, or in UTF-16 with a byte order mark
portability-skip-no_text = holds no text
portability-skip-damaged = its comment or heading is damaged
portability-skip-bad_line = not valid JSON
portability-skip-bad_rest = not valid JSON, so the rest is not read
portability-sample = First notes
portability-too-large = Too large for a browser. Use `mews memory import`.
portability-nothing-yet = Nothing has been stored yet.
portability-no-change = All of this is already here.
portability-no-notes = No notes were found. A folder is read for its Markdown; choose a JSON file by itself.
portability-confirm =
    { $count ->
        [one] Import { $count } note
       *[other] Import { $count } notes
    }
portability-done = The import is complete
portability-stopped = The import stopped part way. Choose the source again to finish it, or roll it back below.
portability-added =
    { $count ->
        [one] { $count } note added
       *[other] { $count } notes added
    }
portability-updated =
    { $count ->
        [one] { $count } note updated
       *[other] { $count } notes updated
    }
portability-see-notes = See the notes
portability-history = Past imports
portability-roll-back = Roll this import back?
portability-roll-back-detail = Its notes are removed, and the versions that they replaced come back. Notes edited since then stay.
portability-export-notes = Notes
portability-export-notes-hint = One Markdown document, unmasked, which can be imported again.
portability-export-calls = Calls
portability-export-calls-hint = The record of every call, as JSON Lines.
portability-export-changes = Changes
portability-export-changes-hint = What operators changed, as JSON Lines.
portability-source = Something of this name has been imported before. Which is this?
portability-source-new = Another source: keep both, and call this one “{ $name }”
portability-source-earlier = A new version of “{ $name }”: changed files replace their notes
portability-skip-conflict = in conflict with the version in Mews; delete that note to take this one
