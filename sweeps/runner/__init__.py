"""Trains a sweep's runs, in packs, on warm Ray Tune workers."""
