activity-subtitle = Every call, what came of it, and who decided.
activity-calls = Calls
activity-changes = Changes
activity-export = Export
activity-calls-that-ran = Calls that ran
activity-refusals = Refusals
activity-latency = Mean latency
activity-slowest-was = slowest { $time }
activity-share = { $percent }% of calls
activity-call-count =
    { $count ->
        [one] { $count } call
       *[other] { $count } calls
    }
activity-failed-count =
    { $count ->
        [one] { $count } failure
       *[other] { $count } failures
    }
activity-range = Period
activity-range-hour = 1 h
activity-range-day = 24 h
activity-range-week = 7 d
activity-range-month = 30 d
activity-last-hour = Last hour
activity-last-day = Last 24 hours
activity-last-week = Last 7 days
activity-last-month = Last 30 days
activity-start-hour = 1 hour ago
activity-start-day = 24 hours ago
activity-start-week = 7 days ago
activity-start-month = 30 days ago
activity-now = now
activity-minutes-ago =
    { $count ->
        [one] { $count } minute ago
       *[other] { $count } minutes ago
    }
activity-hours-ago =
    { $count ->
        [one] { $count } hour ago
       *[other] { $count } hours ago
    }
activity-days-ago =
    { $count ->
        [one] { $count } day ago
       *[other] { $count } days ago
    }
activity-as-table = Show as a table
activity-from = From
activity-outcome = Outcome
activity-outcome-ran = Ran
activity-outcome-failed = Failed
activity-outcome-denied = Denied
activity-outcome-skipped = Skipped
activity-outcome-waiting_approval = Waiting approval
activity-outcome-cancelled = Cancelled
activity-would-deny = { $policy } would deny
activity-would-ask = { $policy } would ask
activity-tool = Tool
activity-server = Server
activity-built-in = Built-in tools
activity-decided-by = Decided by
activity-duration = Duration
activity-when = When
activity-approval = Approval
activity-open-approval = Open the approval
activity-any-agent = All agents
activity-any-server = All servers
activity-any-outcome = All outcomes
activity-turn-id = Turn ID
activity-run-id = Run ID
activity-clear = Clear filters
activity-newest = Newest
activity-method = Method
activity-caller = Caller
activity-masked = Masked
activity-arguments = Arguments
activity-arguments-cut = Arguments (the first 4 KiB)
activity-gone = This call is no longer in the record.
activity-none = No calls yet
activity-none-hint = Once an agent calls a tool, it shows here at once, with the policy that decided.
activity-none-recent = Nothing in this stretch
activity-none-recent-hint = A long record is searched a stretch at a time. Older calls may still match.
activity-change = Change
activity-whole-change = Whole change
activity-subject = Subject
activity-by = Person
activity-area-agent = Agent
activity-area-approval = Approval
activity-area-client = Client
activity-area-media = Media
activity-area-memory = Memory
activity-area-note = Note
activity-area-password = Password
activity-area-plugin = Plugin
activity-area-server = Server
activity-deed-accept = Definitions accepted
activity-deed-add = Added
activity-deed-approve = Approved
activity-deed-cap = Daily cap set
activity-deed-connect = Connected
activity-deed-defaults = Defaults chosen
activity-deed-delete = Deleted
activity-deed-disconnect = Disconnected
activity-deed-import = Imported
activity-deed-link = One-time link made
activity-deed-load = Loaded
activity-deed-permission = Permission set
activity-deed-reject = Rejected
activity-deed-remove = Removed
activity-deed-rollback = Rolled back
activity-deed-rotate = Token replaced
activity-deed-set = Set
activity-deed-sign_in = Signed in
activity-deed-sign_out = Signed out
activity-deed-update = Edited
activity-no-changes = No changes yet
activity-no-changes-hint = What operators add, edit and delete is recorded here.
