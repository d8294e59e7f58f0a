nav-servers = MCP Servers
nav-approvals = Approvals
nav-activity = Activity
nav-agents = Agents
nav-plugins = Plugins
nav-memory = Memory
nav-connections = Connections
nav-settings = Settings
nav-portability = Data portability
nav-media = Media
menu = Menu
skip = Skip to content
log-out = Log out
language = Language
theme = Theme
theme-system = System
theme-light = Light
theme-dark = Dark
offline = Mews cannot be reached, so this page may be out of date. Trying again…
storage-error = The data folder needs attention.
unmatched = Some names or patterns match nothing, so what is set for them has no effect.
config-error = The config file has an error. Its last good version is still in use.
error-title = This page cannot be shown
error-no-page = There is no page at this address.
error-home = Back to Mews

add = Add
cancel = Cancel
close = Close
continue = Continue
copy = Copy
delete = Delete
edit = Edit
save = Save
saved = Saved
refresh = Refresh
test = Test
name = Name
agent = Agent
previous = Previous
next = Next
older = Older
page-of = Page { $page } of { $pages }
no-match = Nothing matches
no-match-hint = Try other words, or fewer filters.
in-config-file = Config file
permission-always = Always
permission-ask = Ask
permission-never = Never
tool-count =
    { $count ->
        [one] { $count } tool
       *[other] { $count } tools
    }

script-approval = A call waits for your approval
script-confirm = Confirm
script-copied = Copied
script-failed = Something went wrong. The log of Mews has the cause.
script-json = this is not valid JSON.
script-logged-out = You have been logged out. Log in again in another tab, then try again.
script-pairs = each line needs the form NAME=value.
script-unreachable = Mews cannot be reached.
script-words = a quote is left open.
