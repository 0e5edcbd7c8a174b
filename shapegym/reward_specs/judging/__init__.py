"""What the terms that ask a language model share. The model loads on the first question."""
