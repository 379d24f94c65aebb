"""Rewriting sentences without a language model, from the parts that the reader found in them."""

from mrid.reversal.rules.inverter import invert

__all__ = ["invert"]
