"""One interface to language models, behind a server or in this process."""

from shapegym.language.backend import Backend, Messages, Question, Reply
from shapegym.language.model import Budget, LanguageModel, open_model

__all__ = ["Backend", "Budget", "LanguageModel", "Messages", "Question", "Reply", "open_model"]
