"""Callbacks that record a training job of transformers or Lightning. Each module imports its own framework."""
