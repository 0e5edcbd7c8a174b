"""The Office world of Toro Icarte, Klassen, Valenzano and McIlraith (2018, 2022)."""
