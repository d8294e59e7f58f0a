connect-differences = Ami a Mewszal megváltozik
connect-ask = A Mews is kérdezzen
connect-ask-hint = Ekkor a kliens saját kérdésein felül az egyes szerverek engedélye is érvényes.
