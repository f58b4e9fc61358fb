"""Fabric 1's extras."""
