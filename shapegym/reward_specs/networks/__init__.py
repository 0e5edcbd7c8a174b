"""The torch models behind learned terms. Only a term that needs one imports this."""
