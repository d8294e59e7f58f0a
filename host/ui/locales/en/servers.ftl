servers-subtitle = The servers whose tools your agents reach through Mews.
servers-connected =
    { $count ->
        [one] { $count }/{ $all } connected
       *[other] { $count }/{ $all } connected
    }
servers-bridge-running = Bridge self-test running
servers-bridge-passed = Bridge self-test passed
servers-bridge-failed = Bridge self-test failed
servers-active = Active
servers-catalog = Catalog
servers-manual = Manual
servers-search = Search servers
servers-none = No MCP servers configured
servers-none-hint = Install one from the catalog, import those that your editors already use, or add one by hand.
servers-browse = Browse Catalog

servers-status-connected = connected
servers-status-connecting = connecting
servers-status-disconnected = disconnected
servers-status-error = error
servers-status-blocked = Blocked
servers-status-idle = idle
servers-status-awaiting_sign_in = awaiting sign-in
servers-status-disabled = disabled
servers-blocked-memory = Blocked: memory store
servers-import-instead = Import its contents instead
servers-api-key = API key
servers-managed-by-media = Managed by Settings → Media
servers-resource-count =
    { $count ->
        [one] { $count } resource
       *[other] { $count } resources
    }
servers-prompt-count =
    { $count ->
        [one] { $count } prompt
       *[other] { $count } prompts
    }
servers-to-review =
    { $count ->
        [one] { $count } tool to review
       *[other] { $count } tools to review
    }
servers-log = Last log lines
servers-test-ok = Connection OK
servers-test-failed = Test failed
servers-refreshed = Its lists are up to date
servers-refresh-failed = Refresh failed
servers-delete = Delete “{ $name }”?
servers-delete-detail = Its tools leave every agent, and its keys and permissions are deleted with it.
servers-deleted = “{ $name }” is deleted

servers-only-projects = Only in
servers-only-clients = Only for
servers-share = Share with all clients
servers-shared = Every client now sees “{ $name }”
servers-projects = Projects
servers-projects-hint = One folder a line. Only callers that work in one of them see the server. Empty: everywhere.
servers-clients = Clients
servers-clients-hint = Of the connected clients, only these see the server. Empty: all.
servers-alias = Known to agents as
servers-alias-hint = Lets servers of different projects or clients have the same name.
servers-folder = Project folder
servers-folder-hint = The whole path of the folder that the call is made from.

servers-connect-oauth = Connect with OAuth
servers-connect-with = Connect with { $name }
servers-sign-in-needed = This server asks you to sign in.
servers-more-scopes = This server asks you to sign in again.
servers-signed-in = Signed in to { $name }
servers-sign-in-failed = The sign-in failed
servers-sign-in-expired = The sign-in has expired. Start it again.
servers-paste-redirect = Finish by pasting
servers-redirect = The address that you were sent back to
servers-redirect-hint = If the sign-in ended on a page that did not load, copy that page’s whole address here.
servers-sign-out = Sign out
servers-sign-out-question = Sign out of “{ $name }”?

servers-add = Add MCP Server
servers-edit = Edit MCP Server
servers-paste-hint = Paste a README’s `mcpServers` snippet into any field to fill the form.
servers-pasted = Filled in from the snippet. Check it before you add the server.
servers-pasted-variables = It reads these variables, from Mews’s environment unless you set them here:
servers-pasted-first = The snippet has several servers. This is the first.
servers-optional = { $label } (optional)
servers-transport = Transport
servers-command = Command
servers-arguments = Arguments
servers-arguments-hint = Separated by spaces. Put quotes around one that holds a space.
servers-env = Environment variables
servers-one-a-line = One a line. The values are stored sealed.
servers-secrets-kept = One a line. A value left as `***` is kept.
servers-url-hint = As the server gives it: there is no need to add `/sse`.
servers-api-key-hint = Sent as a bearer token. A server that uses OAuth needs none.
servers-forward-headers = Headers to forward
servers-forward-headers-hint = Copied from the caller’s request. Separated by commas.
servers-headers = Fixed headers
servers-component = Wasm file
servers-component-hint = Its path on the machine of Mews, or a server plugin’s name. It reaches only what you grant below.
servers-grant-read = Folders to read
servers-grant-write = Folders to change
servers-grant-hosts = Hosts to reach
servers-grant-secrets = Variables to read
servers-more = More settings
servers-cwd = Working folder
servers-permission = Permission for its tools
servers-mask = Mask personal data in its results
servers-enabled = Switched on

servers-filter = Filter
servers-offers-none = The server offers none, or has not connected yet.
servers-permission-of = Permission for { $name }
servers-out-of-scope = Not in its tool list
servers-tool-changed = Its definition has changed. It asks before each call until you accept this.
servers-tool-new = This tool is new. It asks before each call until you accept it.
servers-tool-hidden = A policy hides this tool until you accept it.
servers-accept = Accept
servers-accept-all = Accept all shown
servers-accepted = Accepted
servers-try = Try it
servers-run = Run
servers-run-hint = Runs as { $agent }, under its rules. A call that asks waits in
servers-definition = Whole definition
servers-result = Result
servers-result-error = Error
