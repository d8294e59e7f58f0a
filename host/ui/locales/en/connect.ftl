connect-differences = What differs with Mews
connect-ask = Let Mews ask too
connect-ask-hint = Each server’s permission then applies, on top of the client’s own questions.
