"""Conversations: a LangGraph graph that routes a message, searches, reranks and answers."""
