"""Decides which runs a sweep needs: searches each method, then confirms its winner."""

from sweeps.search.campaign import Campaign

__all__ = ["Campaign"]
