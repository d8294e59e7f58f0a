connect-differences = Ce qui change avec Mews
connect-ask = Laisser Mews demander aussi
connect-ask-hint = L’autorisation de chaque serveur s’applique alors, en plus des questions du client.
