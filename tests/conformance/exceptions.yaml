# What cannot hold when Mews translates between the eras, by run: a scenario or `scenario:check`, with the reason.
# A listed entry that passes fails the run, as does any failure or warning that is not listed.
server-2026-07-28-over-2025-11-25:
  input-required-result-basic-elicitation: >-
    It expects the key `user_name`, and a legacy server's requests have no keys.
  input-required-result-ignore-extra-params: >-
    It answers `user_name` before anything was asked, which a legacy server cannot be told.
  input-required-result-multiple-input-requests: >-
    It expects three questions in one result. A legacy server sends them one by one, with no sign of the last.
