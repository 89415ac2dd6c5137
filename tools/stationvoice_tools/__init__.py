"""Offline tools: pronounce, train, pack and evaluate."""
