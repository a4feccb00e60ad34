"""The words of benchlog as frozen values. This file imports nothing, since a measured program loads a part of it."""
